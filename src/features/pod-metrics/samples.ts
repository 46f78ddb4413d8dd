import { mapAtMost } from '../../base/concurrency.ts';
import { monotonic, SECOND } from '../../base/time.ts';
import type { Sample } from './usage.ts';

/** A kubelet measures no more often than this. A failure is kept as long, so that a dead node delays few questions. */
const KEEP = 10 * SECOND;
/** For a sample that lacks a pod, which may have started since. */
const KEEP_INCOMPLETE = SECOND;
const AT_ONCE = 32;
/** No kubelet is asked after this long, so that an answer comes well within the API's minute. */
const PATIENCE = 20 * SECOND;

interface Entry {
  readonly reading: Promise<Sample | undefined>;
  done?: { readonly at: number; readonly sample: Sample | undefined };
}

/** Asks kubelets only when their figures are wanted, and holds nothing once nobody asks. */
export class Samples {
  readonly #read: (node: string) => Promise<Sample>;
  readonly #entries = new Map<string, Entry>();

  constructor(read: (node: string) => Promise<Sample>) {
    this.#read = read;
  }

  /** Takes the uids of the pods that are wanted of each node. A node that gave no answer is undefined. */
  async of(wanted: ReadonlyMap<string, readonly string[]>): Promise<Map<string, Sample | undefined>> {
    const end = monotonic() + PATIENCE;
    const samples = await mapAtMost(AT_ONCE, [...wanted], async ([node, pods]) => {
      const kept = this.#entries.get(node);
      const entry = monotonic() > end || (kept && isGoodFor(kept, pods)) ? kept : this.#ask(node);
      return [node, await entry?.reading] as const;
    });
    return new Map(samples);
  }

  #ask(node: string): Entry {
    const finish = (sample?: Sample): Sample | undefined => {
      entry.done = { at: monotonic(), sample };
      setTimeout(() => this.#entries.get(node) === entry && this.#entries.delete(node), KEEP).unref();
      return sample;
    };
    const entry: Entry = { reading: this.#read(node).then(finish, () => finish()) };
    this.#entries.set(node, entry);
    return entry;
  }
}

function isGoodFor({ done }: Entry, pods: readonly string[]): boolean {
  const measured = done?.sample?.pods;
  return !done || !measured || monotonic() - done.at < KEEP_INCOMPLETE || pods.every((uid) => measured.has(uid));
}
