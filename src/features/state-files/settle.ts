// A node goes back to its former release if its own update fails, or if the operator gives up an upgrade that has halted
// at another node. So newer formats wait until every node has finished.
import { mapAtMost } from '../../base/concurrency.ts';
import { readIfExists, writeDurably } from '../../base/files.ts';
import { loop, type Task } from '../../base/tasks.ts';
import { DAY, MINUTE } from '../../base/time.ts';
import { VERSION } from '../../model/version.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { AnswerOf } from '../../runtime/routes/call.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import type { Role } from '../../runtime/state.ts';
import { SETTLED_PATH } from '../../runtime/stored.ts';
import { openStores } from '../rollouts/node/state.ts';
import { upgradeStanding } from './routes.ts';

type Standing = AnswerOf<typeof upgradeStanding>;

const AT_ONCE = 8;

export async function readStanding(): Promise<Standing> {
  const [update, settled] = await Promise.all([openStores().journal.read(), readIfExists(SETTLED_PATH)]);
  return { version: VERSION, updating: update !== undefined, settled: settled === VERSION };
}

/** A server hears every other node, and a worker takes a server's word. `undefined` is a node that did not answer. */
export function maySettle(role: Role, own: Standing, others: readonly (Standing | undefined)[]): boolean {
  const hasFinished = (node: Standing | undefined): boolean => node?.version === own.version && !node.updating;
  const isClusterDone =
    role === 'server' ? others.every(hasFinished) : others.some((server) => hasFinished(server) && server?.settled);
  return hasFinished(own) && isClusterDone;
}

export function settling({ node, cluster, members }: NodeContext): Task {
  return loop({ name: 'stored formats', interval: 10 * MINUTE }, async (signal) => {
    const own = await readStanding();
    if (own.settled) {
      return DAY;
    }
    const { name, role } = node.value;
    const asked = role === 'server' ? members.list.filter((member) => member.name !== name) : members.servers;
    const others = await mapAtMost(AT_ONCE, asked, (member) =>
      callMember(cluster.value, member, upgradeStanding, {}, { signal }).catch(() => undefined),
    );
    if (maySettle(role, own, others)) {
      await writeDurably(SETTLED_PATH, VERSION);
    }
    return undefined;
  });
}
