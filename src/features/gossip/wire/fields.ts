import { isUtf8 } from 'node:buffer';
import { Malformed } from './malformed.ts';
import type { Value } from './msgpack.ts';

export const NAME_LIMIT = 255;
export const LARGEST_U32 = 0xffffffff;

const EMPTY = Buffer.alloc(0);

/** Typed access to a decoded map. As in Go, a missing field reads as zero. */
export class FieldReader {
  readonly #map: ReadonlyMap<string, Value>;

  constructor(map: ReadonlyMap<string, Value>) {
    this.#map = map;
  }

  integer(key: string, most: number = LARGEST_U32): number {
    const value = this.#map.get(key) ?? 0;
    if (typeof value !== 'number' || !Number.isInteger(value) || value < 0 || value > most) {
      throw new Malformed(`${key} is not a whole number from 0 to ${most}`);
    }
    return value;
  }

  flag(key: string): boolean {
    return this.#map.get(key) === true;
  }

  bytes(key: string, limit: number): Buffer {
    const value = this.#map.get(key) ?? EMPTY;
    if (!Buffer.isBuffer(value)) {
      throw new Malformed(`${key} is not a byte string`);
    }
    if (value.length > limit) {
      throw new Malformed(`${key} is longer than ${limit} bytes`, 'tooLarge');
    }
    return value;
  }

  text(key: string, limit: number = NAME_LIMIT): string {
    const bytes = this.bytes(key, limit);
    if (!isUtf8(bytes)) {
      throw new Malformed(`${key} is not UTF-8`);
    }
    return bytes.toString();
  }
}
