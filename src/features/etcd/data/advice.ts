import type { Problem } from '../../../model/problems.ts';
import type { Flaw } from './inspect.ts';

const STATES: Readonly<Record<Flaw['kind'], string>> = {
  missing: 'is missing',
  damaged: 'is damaged',
  foreign: "is not this server's",
  older: 'is an older copy',
  diverged: "has diverged from the other servers'",
  detached: 'was replaced under it',
};

/** How a server gets new data when its own is lost. */
export function wayOut(servers: number): string {
  if (servers === 1) {
    return 'run "holdfast restore FILE" with one from "holdfast backup list"';
  }
  return servers === 2
    ? 'stop holdfast and holdfast-etcd on every server but the good one, run "holdfast recover" on that, and join the others again'
    : 'run "holdfast etcd rejoin" on the bad server, which sets its data aside and copies that of the others';
}

/** `running`: etcd runs, on files that it opened earlier. */
export function describeFlaw({ kind, detail }: Flaw, running: boolean, servers: number): Omit<Problem, 'id'> {
  const consequence = running
    ? 'It runs on the files that it has open, and will not start again'
    : 'It is kept stopped';
  const message = `etcd's data ${STATES[kind]}: ${detail}. ${consequence}.`;
  if (kind === 'diverged') {
    return { severity: 'fault', message, fix: `To mend it, ${wayOut(servers)}.` };
  }
  const advice = [
    running && servers === 1 && 'Run "holdfast backup" now, and do not stop etcd before: it may hold the only copy.',
    "Mount its disk, or put the data back where the config's data-dir says; etcd then goes on by itself.",
    `If the data is lost, ${wayOut(servers)}.`,
    kind === 'older' && servers === 1 && 'To go on with this copy, run "holdfast recover".',
  ];
  return { severity: 'fault', message, fix: advice.filter(Boolean).join(' ') };
}
