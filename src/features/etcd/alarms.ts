import { hexId } from '../../base/clients/etcd.ts';
import { loop, type Task, Watched } from '../../base/tasks.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { wayOut } from './data/advice.ts';
import { localEtcd } from './report.ts';

/** Makes etcd's alarms faults. The supervisor's probe hears of them, so a well etcd is not asked again. */
export function reportingAlarms({ states, problems, members }: NodeContext): Task {
  const said = new Watched('');
  states.subscribe(() => {
    const etcd = states.value.find(({ name }) => name === 'etcd');
    said.set(etcd?.phase === 'ready' ? etcd.reason : '');
  });
  return loop({ name: "etcd's alarms", interval: HOUR, on: [said] }, async () => {
    const full = {
      severity: 'fault',
      message: 'etcd has a NOSPACE alarm, and takes no writes.',
      fix: 'The servers compact and defragment it, and clear the alarm once there is room. If it stays, delete what has grown, free the disk, or raise programs.etcd.extraArgs.quota-backend-bytes on every server.',
    } as const;
    problems.set('etcd-no-space', said.value.includes('NOSPACE') ? full : undefined);
    if (!said.value.includes('CORRUPT')) {
      problems.set('etcd-corrupt-alarm', undefined);
      return;
    }
    const known = await (await localEtcd(2 * SECOND)).members().catch(() => []);
    const blamed = [...said.value.matchAll(/memberID:(\d+)\s+alarm:CORRUPT/g)].map(
      ([, id = '0']) => known.find((member) => member.id === id)?.name ?? `member ${hexId(id)}`,
    );
    problems.set('etcd-corrupt-alarm', {
      severity: 'fault',
      message: `etcd has a CORRUPT alarm${blamed.length > 0 ? ` for ${blamed.join(' and ')}` : ''}, and takes no writes.`,
      fix: `To clear it, ${wayOut(members.servers.length)}.`,
    });
  });
}
