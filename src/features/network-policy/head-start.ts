import { Failure } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import { MemberBook } from '../../runtime/members.ts';
import { callServer } from '../../runtime/routes/call-peer.ts';
import type { NodeState } from '../../runtime/state.ts';
import { ownView } from './routes.ts';

/** Fails unless a new node may start pods ahead of its daemon, which is what makes the rules. */
export async function requireNoPolicies({ cluster }: NodeState, signal: AbortSignal): Promise<void> {
  if (cluster.network === 'builtin') {
    const { servers } = await MemberBook.open();
    const { view } = await Promise.any(
      servers.map((server) => callServer(server, ownView, {}, { timeout: 2 * SECOND, signal })),
    );
    if (view?.policies !== 0) {
      throw new Failure('the cluster has network policies');
    }
  }
}
