import { EventEmitter, once } from 'node:events';
import { MiB } from '../../base/input.ts';
import { PIECE } from './messages.ts';

/** Messages on their way out, kept until the other end has them. */
export class Spool {
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #held: Buffer[] = [];
  #offset = 0;
  #size = 0;

  /** Returns once there is room for more. */
  async add(message: object): Promise<void> {
    const bytes = Buffer.from(`${JSON.stringify(message)}\n`);
    this.#held.push(bytes);
    this.#size += bytes.length;
    this.#changes.emit('added');
    while (this.#size > MiB) {
      await once(this.#changes, 'dropped');
    }
  }

  /** Drops what lies before the offset, and gives the piece that begins there, as soon as there is one. */
  async from(offset: number, signal: AbortSignal): Promise<Buffer> {
    const passed = offset - this.#offset;
    if (passed < 0 || passed > this.#size) {
      throw new RangeError(`the offset ${offset} is not held`);
    }
    this.#held = [this.#whole().subarray(passed)];
    this.#offset = offset;
    this.#size -= passed;
    this.#changes.emit('dropped');
    if (this.#size === 0) {
      await once(this.#changes, 'added', { signal }).catch(() => {});
    }
    // A request that was given up may wake after its successor has moved on.
    return offset === this.#offset ? this.#whole().subarray(0, PIECE) : Buffer.of();
  }

  #whole(): Buffer {
    return (this.#held.length === 1 && this.#held[0]) || Buffer.concat(this.#held);
  }
}
