import { log } from '../../base/log.ts';
import { loop } from '../../base/tasks.ts';
import { MINUTE, monotonic, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { LockBusy, withDisruptionLock } from '../../runtime/disruption-turn.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { handle } from '../../runtime/routes/route.ts';
import { readMaintenance } from '../health/maintenance.ts';
import { localEtcd } from './report.ts';
import * as routes from './routes.ts';
import { measureSpace, needsDefragmenting, type SpaceMember, tendSpace } from './space.ts';

/** Without an alarm, the members' sizes are compared this seldom. */
const ROUTINE = 10 * MINUTE;
/** The leader's own size is looked at this often. If that calls for it, the others are compared at once. */
const SOONEST = MINUTE;
/** Enough to outwait a holder that has died. An alarm that comes meanwhile is not tended for this long. */
const TURN_WAIT = 35 * SECOND;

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
        measure: () => callMember(cluster.value, member, routes.space, {}, { signal }),
        defragment: () => callMember(cluster.value, member, routes.defragment, {}, { signal }),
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
    const inTurn = (name: string, work: () => Promise<void>): Promise<void> =>
      withDisruptionLock(
        context.api,
        { purpose: 'defragmentation', server: local.name, nodes: [name], wait: TURN_WAIT, signal },
        work,
      );
    // The leader goes last, since its pause is the one that every client feels.
    const found = await tendSpace(etcd, [...others(signal), local], wasFull, inTurn).catch(postponeIfBusy);
    if (found !== undefined && !wasFull) {
      await recordEvent({ component: 'etcd', action: 'full', message: found });
    }
    problem = found;
    wasFull = found !== undefined;
  });
  return {
    tasks: [task],
    handlers: [
      handle(routes.space, local.measure),
      handle(routes.defragment, () => local.defragment().then(() => ({}))),
    ],
    status: () => ({ etcdSpace: { problem } }),
  };
}

function postponeIfBusy(error: unknown): undefined {
  if (!(error instanceof LockBusy)) {
    throw error;
  }
  log.info(`etcd is defragmented later, since ${error.message}`);
}
