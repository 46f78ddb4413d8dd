import assert from 'node:assert/strict';
import type { Kubernetes } from '../../../src/base/clients/kubernetes.ts';
import type { ConfigMap } from '../../../src/base/clients/kubernetes-types.ts';
import { monotonic, SECOND, sleep } from '../../../src/base/time.ts';

const COLLECTION = '/api/v1/namespaces/default/configmaps';

interface Tally {
  writes: number;
  /** The longest time between two acknowledged writes, in milliseconds. */
  longestWriteGap: number;
}

/** A client that writes all the time, and remembers which writes were acknowledged. */
export class Writer {
  #tally: Tally = { writes: 0, longestWriteGap: 0 };
  readonly #api: Kubernetes;
  readonly #names = new Set<string>();

  constructor(api: Kubernetes) {
    this.#api = api;
  }

  async run(signal: AbortSignal): Promise<void> {
    let last = monotonic();
    for (let number = 1; !signal.aborted; number++) {
      const metadata = { name: `write-${number}`, labels: { soak: 'write' } };
      try {
        await this.#api.create(COLLECTION, { metadata }, { timeout: 2 * SECOND });
        this.#names.add(metadata.name);
        this.#tally.writes++;
        this.#tally.longestWriteGap = Math.max(this.#tally.longestWriteGap, monotonic() - last);
        last = monotonic();
      } catch {
        // A write that was not acknowledged may or may not have happened. Either is right.
      }
      await sleep(250);
    }
  }

  /** What was acknowledged since the last call. */
  takeTally(): Tally {
    const tally = this.#tally;
    this.#tally = { writes: 0, longestWriteGap: 0 };
    return tally;
  }

  /** Every write that was ever acknowledged must still be there. */
  async verify(): Promise<void> {
    const expected = [...this.#names];
    const stored = await this.#api.list<ConfigMap>(COLLECTION, { labelSelector: 'soak=write' });
    const present = new Set(stored.map((item) => item.metadata.name));
    assert.deepEqual(
      expected.filter((name) => !present.has(name)),
      [],
      'acknowledged writes were lost',
    );
  }
}
