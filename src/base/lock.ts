import { open } from 'node:fs/promises';
import { tryCommand } from './command.ts';
import { Failure } from './errors.ts';
import { MINUTE } from './time.ts';

export interface LockOptions {
  /** Completes "... is under way". */
  readonly what: string;
  /** How long to wait for the holder, in milliseconds. By default a held lock is refused at once. */
  readonly wait?: number;
  /** Ends the wait. */
  readonly signal?: AbortSignal | undefined;
}

const HELD = 75;

/**
 * Runs work while holding flock(2) on a file or folder that exists, or on a file made for it.
 * The kernel frees the lock when this process ends, however it ends.
 */
export async function withLock<T>(path: string, options: LockOptions, work: () => Promise<T>): Promise<T> {
  const file = await open(path, 'r').catch(() => open(path, 'a', 0o600));
  try {
    const patience = options.wait ? ['--timeout', String(options.wait / 1000)] : ['--nonblock'];
    // Node has no flock call. The lock that flock(1) takes on our descriptor stays ours after it exits.
    const argv = ['flock', '--exclusive', ...patience, '--conflict-exit-code', String(HELD), '3'];
    const timeout = (options.wait ?? 0) + MINUTE;
    const { code, stderr } = await tryCommand(argv, { descriptor: file.fd, timeout, signal: options.signal });
    if (code === HELD) {
      throw new Failure(`${options.what} is under way`, { fix: 'Let it finish, then try again.' });
    }
    if (code !== 0) {
      throw new Failure(`cannot lock ${path}: ${stderr.trim() || `flock exited with ${code}`}`);
    }
    return await work();
  } finally {
    await file.close();
  }
}
