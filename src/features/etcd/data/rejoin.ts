import { messageOf } from '../../../base/errors.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import { recordEvent } from '../../../runtime/events.ts';
import { askAnyServer } from '../../../runtime/routes/any-server.ts';
import { Refusal, type RequestOf } from '../../../runtime/routes/call.ts';
import { quorumOf } from '../members/quorum.ts';
import { belongsTo, currentMembers, removeEtcdMember, type Servers } from '../members/remove.ts';
import * as routes from '../routes.ts';
import { judgeReadings, type Reading, readAll, type Witness } from './compare.ts';
import type { DataGate } from './gate.ts';

type Request = RequestOf<typeof routes.rejoin>;

/** Why a server must keep its data, if it must. `others` are the readings of the other voters that answered. */
export function objectionToRejoining(name: string, others: readonly Reading[], voters: number): string | undefined {
  const needed = quorumOf(voters);
  if (others.length < needed) {
    const well = others.map((each) => each.name).join(', ') || 'none';
    return `${name} may hold the only good copy: a quorum without it takes ${needed} servers, and those that are well are: ${well}`;
  }
  const comparison = judgeReadings(others, voters);
  if (comparison.kind === 'split') {
    return `${name} may hold the only good copy, since the others disagree: ${comparison.evidence}`;
  }
  return undefined;
}

const REJOIN_REFUSED_FIX =
  'Bring the other servers back, or rejoin the one that is wrong. If only one server has good data, stop the others and run "holdfast recover" on it.';

/** Leaves etcd. The loop that takes a new server in then sets the data aside and enters as a learner. */
export async function rejoin(context: NodeContext, gate: DataGate, request: Request): Promise<Record<string, never>> {
  const { name, etcd, retired } = context.node.value;
  const others = context.members.servers.filter((server) => server.name !== name);
  if (retired !== undefined) {
    throw new Refusal(`${name} no longer belongs to the cluster: ${retired}`);
  }
  if (others.length === 0) {
    throw new Refusal(`${name} is the only server, so there is no other copy of etcd's data`, {
      fix: 'Put its data back, or run "holdfast restore FILE".',
    });
  }
  if (!etcd || etcd.learner) {
    return {};
  }
  const release = (checkOnly: boolean): Promise<unknown> =>
    askAnyServer(others, routes.release, { ...request, checkOnly }, { check: routes.inQuorum });
  await release(true).catch((cause: unknown) => {
    const message = `${name} may hold the only good copy, since no other server is in a quorum (${messageOf(cause)})`;
    throw cause instanceof Refusal ? cause : new Refusal(message, { cause, fix: REJOIN_REFUSED_FIX });
  });
  if (!request.checkOnly) {
    const message = 'stopping etcd and the API server, to enter etcd again with a fresh copy of the data';
    await recordEvent({ component: 'etcd', action: 'rejoining', message, requestedBy: request.requestedBy });
    await gate.holding('its member to be replaced', async () => {
      await release(false);
      await context.updateNode({ etcd: undefined });
    });
  }
  return {};
}

/**
 * Takes a server's member out of etcd, so that it can enter afresh. Safe to repeat. It uses no API, and nothing that a
 * CORRUPT alarm refuses: changes of membership and of alarms pass it.
 */
export async function releaseMember(
  servers: Servers,
  witnesses: readonly Witness[],
  { name, checkOnly, requestedBy }: Request & { readonly name: string },
): Promise<Record<string, never>> {
  const { etcd, members } = await currentMembers();
  const voters = members.filter(({ isLearner }) => !isLearner);
  const others = await readAll(witnesses.filter((witness) => witness.name !== name));
  const objection = objectionToRejoining(name, others, voters.length);
  if (objection) {
    throw new Refusal(objection, { fix: REJOIN_REFUSED_FIX });
  }
  if (checkOnly) {
    return {};
  }
  const leaving = members.find((member) => belongsTo(servers.cluster, member, name));
  if (leaving) {
    await removeEtcdMember(servers, name, leaving.id);
    const message = `took ${name} out of etcd, to enter again with a fresh copy of the data`;
    await recordEvent({ component: 'etcd', action: 'released', message, requestedBy });
  }
  const ids = voters.map(({ id }) => id);
  const doubtful = doubtfulVoters(ids, leaving?.id, others);
  for (const alarm of await etcd.alarms()) {
    if (alarm.alarm === 'CORRUPT' && !doubtful.includes(alarm.memberId)) {
      await etcd.disarm(alarm);
      const message = `cleared etcd's CORRUPT alarm, since ${name} is out and the other members agree`;
      await recordEvent({ component: 'etcd', action: 'alarm-cleared', message, requestedBy });
    }
  }
  return {};
}

/** etcd may blame the wrong member, or none. So an alarm stays only for one that was not just found to be sound. */
export function doubtfulVoters(
  voters: readonly string[],
  leaving: string | undefined,
  others: readonly Reading[],
): string[] {
  const comparison = judgeReadings(others, voters.length);
  const sound = others.filter((each) => comparison.kind !== 'outvoted' || !comparison.odd.includes(each.name));
  return voters.filter((id) => id !== leaving && !sound.some(({ memberId }) => memberId === id));
}
