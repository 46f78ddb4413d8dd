import { codeOf, messageOf } from '../../../base/errors.ts';
import { retry } from '../../../base/retry.ts';
import { monotonic } from '../../../base/time.ts';

/** A program that was run has only its words to say so. */
export function isDiskFull(error: unknown): boolean {
  return (
    ['ENOSPC', 'EDQUOT'].includes(codeOf(error) ?? '') ||
    /no space left on device/i.test(messageOf(error)) ||
    (error instanceof Error && isDiskFull(error.cause))
  );
}

/** Runs work that is safe to repeat, and repeats it while the disk is full. */
export type WithRoom = (work: () => Promise<unknown>) => Promise<void>;

/**
 * A disk that is full for a moment says nothing about a config, so it must not fail an update and halt the pool.
 * `patience` covers one spell of a full disk, however many pieces of work meet it.
 */
export function waitingForRoom(patience: number, signal: AbortSignal, tell: (message: string) => void): WithRoom {
  let end: number | undefined;
  const onRetry = (error: unknown): void => tell(`room on the disk: ${messageOf(error)}`);
  return async (work) => {
    try {
      await work();
    } catch (error) {
      if (!isDiskFull(error)) {
        throw error;
      }
      end ??= monotonic() + patience;
      await retry({ timeout: end - monotonic(), signal, when: isDiskFull, onRetry }, work);
      end = undefined;
    }
  };
}
