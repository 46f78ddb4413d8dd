import type { Progress } from '../../../base/progress.ts';
import { monotonic, SECOND, sleep } from '../../../base/time.ts';
import { readState } from '../../../runtime/state.ts';
import { judgeCluster, type Validation } from './judge.ts';
import { observeCluster } from './observe.ts';

/** Judges the cluster from this server, again and again for up to `wait` milliseconds until it is healthy. */
export async function validateCluster(wait: number, progress: Progress): Promise<Validation> {
  const { cluster } = await readState('server');
  const end = monotonic() + wait;
  let lastTold = '';
  for (;;) {
    const validation = judgeCluster(await observeCluster(cluster));
    if (validation.healthy || monotonic() >= end) {
      return validation;
    }
    const waitingFor = validation.checks.flatMap(({ id, result }) => (result === 'ok' ? [] : [id])).join(', ');
    if (waitingFor !== lastTold) {
      progress.step(`Waiting for ${waitingFor}`);
      lastTold = waitingFor;
    }
    await sleep(Math.max(0, Math.min(SECOND, end - monotonic())));
  }
}
