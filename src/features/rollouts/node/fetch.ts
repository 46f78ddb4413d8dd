import { messageOf } from '../../../base/errors.ts';
import { retry } from '../../../base/retry.ts';
import { SECOND } from '../../../base/time.ts';
import { Unavailable } from '../../../runtime/routes/call.ts';
import type { ProgramSwitch } from './host.ts';
import { isDiskFull } from './room.ts';
import type { Intent } from './state.ts';

const FETCHING = 'fetching and verifying programs';
/** Slow, since each try may be a download that fills the disk. */
const BACKOFF = { first: SECOND, most: 15 * SECOND };

/** A refusal stands until an operator resumes. So a full disk, or a server out of reach, first gets the health time-out to pass. */
export async function fetchPrograms(
  programs: ProgramSwitch,
  { versions, order }: Intent,
  signal: AbortSignal,
  tell: (message: string) => void,
): Promise<void> {
  const when = (error: unknown): boolean => error instanceof Unavailable || isDiskFull(error);
  const onRetry = (error: unknown): void => tell(`${FETCHING}, after: ${messageOf(error)}`);
  tell(FETCHING);
  await retry({ timeout: order.healthTimeoutSeconds * SECOND, backoff: BACKOFF, signal, when, onRetry }, async () => {
    await programs.checkSkew(versions, signal);
    await programs.prepare(versions, signal);
  });
}
