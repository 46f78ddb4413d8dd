import { loop } from '../../base/tasks.ts';
import { MINUTE, monotonic, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { readMaintenance } from '../health/maintenance.ts';
import { localEtcd } from './report.ts';
import { measureSpace, needsDefragmenting, type Space, type SpaceMember, tendSpace } from './space.ts';

const SPACE_PATH = '/v1/etcd/space';
const DEFRAGMENT_PATH = '/v1/etcd/defragment';
/** Without an alarm, the members' sizes are compared this seldom. */
const ROUTINE = 10 * MINUTE;
/** The leader's own size is looked at this often. If that calls for it, the others are compared at once. */
const SOONEST = MINUTE;

/** Defragments etcd and clears its space alarm. */
export function etcdSpace(context: NodeContext): Part {
  const { node, cluster, members, config } = context;
  let defragmenting = false;
  let problem: string | undefined;
  let wasFull = false;
  let tendedAt = monotonic();
  let askedAt = tendedAt;
  const local: SpaceMember = {
    name: node.value.name,
    measure: async () => measureSpace(await localEtcd(), config.value, defragmenting),
    async defragment() {
      defragmenting = true;
      try {
        await (await localEtcd()).defragment();
        return {};
      } finally {
        defragmenting = false;
      }
    },
  };
  const others = (signal: AbortSignal): SpaceMember[] =>
    members.servers
      .filter(({ name }) => name !== local.name)
      .map((member) => ({
        name: member.name,
        measure: () => callMember<Space>(cluster.value, member, { path: SPACE_PATH, signal }),
        defragment: () =>
          callMember(cluster.value, member, { path: DEFRAGMENT_PATH, body: {}, timeout: 11 * MINUTE, signal }),
      }));

  const isDue = async (): Promise<boolean> => {
    const elapsed = monotonic() - tendedAt;
    return elapsed >= ROUTINE || (elapsed >= SOONEST && needsDefragmenting(await local.measure(), 'none'));
  };

  const task = loop({ name: 'etcd space', interval: 10 * SECOND }, async (signal) => {
    // The supervisor's probe hears of any alarm, which spares a well etcd a new connection at every pass.
    const probed = context.states.value.find(({ name }) => name === 'etcd');
    if (probed?.reason === '' && problem === undefined && monotonic() - askedAt < SOONEST) {
      return;
    }
    askedAt = monotonic();
    const etcd = await localEtcd();
    // An etcd that does not answer is the supervisor's to report.
    const status = await etcd.status().catch(() => undefined);
    const alarmed = status?.errors.some((error) => error.includes('NOSPACE'));
    if (!status || status.leaderId !== status.memberId || !(alarmed || (await isDue())) || (await readMaintenance())) {
      problem = alarmed ? 'etcd has a space alarm, and takes no writes' : undefined;
      return;
    }
    tendedAt = monotonic();
    // The leader goes last, since its pause is the one that every client feels.
    const found = await tendSpace(etcd, [...others(signal), local], wasFull);
    if (found !== undefined && !wasFull) {
      await recordEvent({ component: 'etcd', action: 'full', message: found });
    }
    problem = found;
    wasFull = found !== undefined;
  });
  return {
    tasks: [task],
    peer: [
      { method: 'GET', path: SPACE_PATH, allow: 'servers', handle: local.measure },
      { method: 'POST', path: DEFRAGMENT_PATH, allow: 'servers', handle: local.defragment },
    ],
    status: () => ({ etcdSpace: { problem } }),
  };
}
