import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { MiB } from '../../base/input.ts';

const COLLECT_EVERY = 2 * MiB;

/**
 * Passes a stream on, and frees its spent chunks as it goes. They lie outside V8's heap, so left to itself V8 sees no
 * reason to collect them until tens of MiB have piled up.
 */
export async function* frugally(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as (options: { type: 'minor' }) => void;
  let passed = 0;
  for await (const chunk of chunks) {
    yield chunk;
    passed += chunk.length;
    if (passed >= COLLECT_EVERY) {
      passed = 0;
      collect({ type: 'minor' });
    }
  }
}
