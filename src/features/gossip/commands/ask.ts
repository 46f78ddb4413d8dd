import type { RouteCall } from '../../../runtime/routes/call.ts';
import { callDaemon, DaemonDown } from '../../../runtime/routes/call-daemon.ts';

/** Calls the daemon. On a host that was never joined it says so, instead of blaming the daemon. */
export async function askDaemon<T>(call: RouteCall): Promise<T> {
  try {
    return await callDaemon<T>(call);
  } catch (error) {
    if (error instanceof DaemonDown) {
      await (await import('../../../runtime/state.ts')).readState();
    }
    throw error;
  }
}
