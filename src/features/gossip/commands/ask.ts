import type { AnswerOf, RequestOf } from '../../../runtime/routes/call.ts';
import { callDaemon, DaemonDown } from '../../../runtime/routes/call-daemon.ts';
import type { Route } from '../../../runtime/routes/route.ts';

/** Calls the daemon. On a host that was never joined it says so, instead of blaming the daemon. */
export async function askDaemon<R extends Route>(route: R, request: RequestOf<R>): Promise<AnswerOf<R>> {
  try {
    return await callDaemon(route, request);
  } catch (error) {
    if (error instanceof DaemonDown) {
      await (await import('../../../runtime/state.ts')).readState();
    }
    throw error;
  }
}
