/** Reads a stream in pieces of a chosen size, and can look ahead. */
export class ByteReader {
  readonly #chunks: AsyncIterator<Buffer>;
  #ahead: Buffer = Buffer.alloc(0);

  constructor(stream: AsyncIterable<Buffer>) {
    this.#chunks = stream[Symbol.asyncIterator]();
  }

  /** The next bytes, left in place. Fewer than asked for means that the stream ends there. */
  async peek(size: number): Promise<Buffer> {
    while (this.#ahead.length < size) {
      const next = await this.#chunks.next();
      if (next.done) {
        break;
      }
      this.#ahead = this.#ahead.length === 0 ? next.value : Buffer.concat([this.#ahead, next.value]);
    }
    return this.#ahead.subarray(0, size);
  }

  /** Up to `most` bytes, as many as are at hand; none at the end of the stream. */
  async next(most: number): Promise<Buffer> {
    await this.peek(1);
    const piece = this.#ahead.subarray(0, most);
    this.#ahead = this.#ahead.subarray(piece.length);
    return piece;
  }

  async read(size: number): Promise<Buffer> {
    await this.peek(size);
    return this.next(size);
  }

  async *rest(): AsyncGenerator<Buffer> {
    for (let piece = await this.next(2 ** 30); piece.length > 0; piece = await this.next(2 ** 30)) {
      yield piece;
    }
  }
}
