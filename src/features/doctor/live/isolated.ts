import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { lines } from '../../../base/clients/http.ts';
import { Failure } from '../../../base/errors.ts';
import { SECOND, withDeadline } from '../../../base/time.ts';
import type { Diagnosis } from '../../../model/finding.ts';

/** The checks have a much shorter limit of their own. This one is for a process that is starved, or held by the kernel. */
export const TIME_LIMIT: number = 30 * SECOND;

/**
 * Examines this node in a process of its own. A read from a dead disk or mount cannot be cancelled and would keep
 * the caller from ever exiting; and the daemon should not keep the catalogue in its memory. Works with the API down.
 */
export function diagnoseNode(signal?: AbortSignal): Promise<Diagnosis> {
  // The build puts every chunk beside cli.js.
  const cli = fileURLToPath(new URL('./cli.js', import.meta.url));
  const env = { ...process.env, UV_THREADPOOL_SIZE: '32', NOTIFY_SOCKET: undefined };
  const child = spawn(process.execPath, [cli, 'doctor', '--in-process'], { env, stdio: ['ignore', 'pipe', 'ignore'] });
  child.on('error', (error) => child.stdout.destroy(error));
  const answer = withDeadline({ what: 'the examination of this node', timeout: TIME_LIMIT, signal }, async () => {
    for await (const line of lines(child.stdout)) {
      return JSON.parse(line) as Diagnosis;
    }
    throw new Failure('the examination ended without a result', {
      fix: 'See why with "holdfast doctor --in-process".',
    });
  });
  return answer.finally(() => {
    child.kill('SIGKILL');
    child.stdout.destroy();
    child.unref();
  });
}
