import { hasStatus, type Kubernetes, unlessExists } from '../../../src/base/clients/kubernetes.ts';
import type { ConfigMap } from '../../../src/base/clients/kubernetes-types.ts';
import { SECOND, sleep } from '../../../src/base/time.ts';
import { lostWrites } from './invariants.ts';

const COLLECTION = '/api/v1/namespaces/default/configmaps';
const PAGE_SIZE = 200;
const HASTY = { timeout: 2 * SECOND };

/** A client that writes all the time. Each write is a key of a ConfigMap, so its answer shows the writes before it. */
export class Writer {
  readonly #api: Kubernetes;
  readonly #pause: number;
  readonly #acknowledged: string[] = [];

  constructor(api: Kubernetes, pace: number) {
    this.#api = api;
    this.#pause = 250 * pace;
  }

  async run(onWritten: () => void, onBreaches: (breaches: string[]) => void, signal: AbortSignal): Promise<void> {
    for (let number = 1; !signal.aborted; number++) {
      const page = Math.floor(this.#acknowledged.length / PAGE_SIZE);
      const before = this.#acknowledged.slice(page * PAGE_SIZE);
      const metadata = { name: `writes-${page}`, labels: { soak: 'write' } };
      try {
        if (before.length === 0) {
          await unlessExists(this.#api.create(COLLECTION, { metadata }, HASTY));
        }
        const patch = { data: { [number]: '' } };
        const { data = {} } = await this.#api.patch<ConfigMap>(`${COLLECTION}/${metadata.name}`, patch, HASTY);
        this.#acknowledged.push(String(number));
        onWritten();
        onBreaches(lostWrites('in etcd', before, Object.keys(data)));
      } catch (error) {
        // A write that was not acknowledged may or may not have happened. Either is right.
        onBreaches(hasStatus(error, 404) ? await this.findLost().catch(() => []) : []);
      }
      await sleep(this.#pause);
    }
  }

  /** Looks for every write that was ever acknowledged. */
  async findLost(): Promise<string[]> {
    const expected = [...this.#acknowledged];
    const pages = await this.#api.list<ConfigMap>(COLLECTION, { labelSelector: 'soak=write', timeout: 5 * SECOND });
    const stored = pages.flatMap(({ data = {} }) => Object.keys(data));
    return lostWrites('in etcd', expected, stored);
  }
}
