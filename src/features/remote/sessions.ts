// The daemon's side of sessions. It keeps nothing of them: each is a process with a socket, which a later daemon finds too.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { codeOf, Failure } from '../../base/errors.ts';
import { exists, listFolder } from '../../base/files.ts';
import { waitFor } from '../../base/retry.ts';
import { serializer } from '../../base/tasks.ts';
import { formatDuration, monotonic, SECOND, sleep } from '../../base/time.ts';
import { callRoute, type RequestOf } from '../../runtime/routes/call.ts';
import { nodeStep, type Outcome } from './routes.ts';

const AT_ONCE = 8;

export interface SessionHost {
  readonly folder: string;
  /** Starts a runner in a new folder, which goes when the runner does. */
  launch(folder: string): Promise<unknown>;
}

type Request = RequestOf<typeof nodeStep>;

export function sessions(host: SessionHost): (request: Request, signal: AbortSignal) => Promise<Outcome> {
  const inOrder = serializer();
  const socketOf = (session: string): string => join(host.folder, session, 'socket');
  const open = async (signal: AbortSignal): Promise<Outcome> => {
    const session = randomBytes(16).toString('hex');
    const folder = join(host.folder, session);
    const patience = { timeout: 15 * SECOND, interval: 20, signal };
    // The time in line counts too.
    const giveUpAt = monotonic() + patience.timeout;
    await inOrder(async () => {
      signal.throwIfAborted();
      while ((await listFolder(host.folder)).length >= AT_ONCE) {
        if (monotonic() >= giveUpAt) {
          const what = `one of the ${AT_ONCE} commands that this node runs for admins to end`;
          throw new Failure(`gave up waiting for ${what} after ${formatDuration(patience.timeout)}`);
        }
        await sleep(200, signal);
      }
      await host.launch(folder);
      await waitFor({ ...patience, what: 'the command to start' }, () => exists(folder));
    });
    await waitFor({ ...patience, what: 'the command to start' }, () => exists(socketOf(session)));
    return { session };
  };
  return async (request, signal) => {
    if (request.step.do === 'open') {
      return open(signal);
    }
    const socketPath = socketOf(request.step.session);
    try {
      return await callRoute({ name: 'the command', at: (path) => ({ socketPath, path }) }, nodeStep, request, {
        signal,
      });
    } catch (error) {
      if (codeOf(error) === 'ENOENT') {
        return { gone: true };
      }
      throw error;
    }
  };
}
