import { messageOf } from '../../../base/errors.ts';
import { retry } from '../../../base/retry.ts';
import { monotonic, SECOND } from '../../../base/time.ts';
import { Unavailable } from '../../../runtime/routes/call.ts';
import type { ProgramSwitch } from './host.ts';
import { isDiskFull } from './room.ts';
import type { Intent } from './state.ts';

const FETCHING = 'fetching and verifying programs';
/** Slow, since each try may be a download that fills the disk. */
const BACKOFF = { first: SECOND, most: 15 * SECOND };

interface Watcher {
  readonly signal: AbortSignal;
  readonly tell: (message: string) => void;
  readonly isWithdrawn: () => boolean;
}

/**
 * A refusal stands until an operator resumes. So a full disk, or a server out of reach, gets the health time-out to pass,
 * counted from the first fault. Resolves false if the order is withdrawn meanwhile.
 */
export async function fetchPrograms(
  programs: ProgramSwitch,
  { versions, order }: Intent,
  { signal, tell, isWithdrawn }: Watcher,
): Promise<boolean> {
  tell(FETCHING);
  let end: number | undefined;
  const when = (error: unknown): boolean => {
    end ??= monotonic() + order.healthTimeoutSeconds * SECOND;
    return monotonic() < end && (error instanceof Unavailable || isDiskFull(error));
  };
  const onRetry = (error: unknown): void => tell(`${FETCHING}, after: ${messageOf(error)}`);
  return retry({ timeout: Number.POSITIVE_INFINITY, backoff: BACKOFF, signal, when, onRetry }, async () => {
    if (end !== undefined && isWithdrawn()) {
      return false;
    }
    await programs.checkSkew(versions, signal);
    await programs.prepare(versions, signal);
    return true;
  });
}
