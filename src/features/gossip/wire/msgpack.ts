// memberlist speaks msgpack as it was before 2013, with one "raw" type for text and bytes. General libraries turn
// raws into strings, which corrupts addresses, so raws are read as bytes here and the schema decides.
import { Malformed, Truncated } from './malformed.ts';

export type Value = null | boolean | number | Buffer | Value[] | Map<string, Value>;
export type Fields = Readonly<Record<string, boolean | number | string | Uint8Array | undefined>>;

const DEPTH_LIMIT = 8;
const VALUE_LIMIT = 1024;

/** Writes a flat map in the old forms, which every release reads. Undefined fields are left out. */
export function encodeMap(fields: Fields): Buffer {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  const parts: Uint8Array[] = [
    entries.length < 16 ? Buffer.of(0x80 | entries.length) : tagged(0xde, entries.length, 2),
  ];
  for (const [key, value = false] of entries) {
    parts.push(...encodeScalar(key), ...encodeScalar(value));
  }
  return Buffer.concat(parts);
}

function encodeScalar(value: boolean | number | string | Uint8Array): Uint8Array[] {
  if (typeof value === 'boolean') {
    return [Buffer.of(value ? 0xc3 : 0xc2)];
  }
  if (typeof value === 'number') {
    if (value < 0x80) {
      return [Buffer.of(value)];
    }
    return [value < 0x10000 ? tagged(0xcd, value, 2) : tagged(0xce, value, 4)];
  }
  const bytes = typeof value === 'string' ? Buffer.from(value) : value;
  if (bytes.length < 32) {
    return [Buffer.of(0xa0 | bytes.length), bytes];
  }
  return [bytes.length < 0x10000 ? tagged(0xda, bytes.length, 2) : tagged(0xdb, bytes.length, 4), bytes];
}

/** A tag byte, then a big-endian number of the given width. */
export function tagged(tag: number, value: number, width: number): Buffer {
  const bytes = Buffer.allocUnsafe(1 + width);
  bytes[0] = tag;
  bytes.writeUIntBE(value, 1, width);
  return bytes;
}

/** Reads values one after another. Byte strings that it returns share the input's memory. */
export class Reader {
  readonly #bytes: Buffer;
  #budget = 0;
  offset: number;

  constructor(bytes: Buffer, offset = 0) {
    this.#bytes = bytes;
    this.offset = offset;
  }

  take(length: number): Buffer {
    const start = this.#advance(length);
    return this.#bytes.subarray(start, start + length);
  }

  unsigned(width: number): number {
    return this.#bytes.readUIntBE(this.#advance(width), width);
  }

  map(): Map<string, Value> {
    this.#budget = VALUE_LIMIT;
    const value = this.#value(0);
    if (!(value instanceof Map)) {
      throw new Malformed('a map was expected');
    }
    return value;
  }

  #advance(length: number): number {
    if (this.offset + length > this.#bytes.length) {
      throw new Truncated();
    }
    this.offset += length;
    return this.offset - length;
  }

  #value(depth: number): Value {
    if (depth > DEPTH_LIMIT || --this.#budget < 0) {
      throw new Malformed('a map is too large or too deep', 'tooLarge');
    }
    const tag = this.unsigned(1);
    if (tag < 0x80 || tag >= 0xe0) {
      return tag < 0x80 ? tag : tag - 0x100;
    }
    if (tag < 0xa0) {
      return tag < 0x90 ? this.#entries(tag & 0x0f, depth) : this.#items(tag & 0x0f, depth);
    }
    return tag < 0xc0 ? this.take(tag & 0x1f) : this.#wideValue(tag, depth);
  }

  #wideValue(tag: number, depth: number): Value {
    switch (tag) {
      case 0xc0:
        return null;
      case 0xc2:
      case 0xc3:
        return tag === 0xc3;
      case 0xc4:
      case 0xc5:
      case 0xc6:
        return this.take(this.unsigned(2 ** (tag - 0xc4)));
      case 0xca:
        return this.take(4).readFloatBE();
      case 0xcb:
        return this.take(8).readDoubleBE();
      case 0xcc:
      case 0xcd:
      case 0xce:
        return this.unsigned(2 ** (tag - 0xcc));
      case 0xcf:
        return Number(this.take(8).readBigUInt64BE());
      case 0xd0:
      case 0xd1:
      case 0xd2:
        return this.take(2 ** (tag - 0xd0)).readIntBE(0, 2 ** (tag - 0xd0));
      case 0xd3:
        return Number(this.take(8).readBigInt64BE());
      case 0xd9:
      case 0xda:
      case 0xdb:
        return this.take(this.unsigned(2 ** (tag - 0xd9)));
      case 0xdc:
      case 0xdd:
        return this.#items(this.unsigned(tag === 0xdc ? 2 : 4), depth);
      case 0xde:
      case 0xdf:
        return this.#entries(this.unsigned(tag === 0xde ? 2 : 4), depth);
      default:
        throw new Malformed(`msgpack type ${tag} is not supported`);
    }
  }

  #items(count: number, depth: number): Value[] {
    const items: Value[] = [];
    while (items.length < count) {
      items.push(this.#value(depth + 1));
    }
    return items;
  }

  #entries(count: number, depth: number): Map<string, Value> {
    const entries = new Map<string, Value>();
    for (let index = 0; index < count; index++) {
      const key = this.#value(depth + 1);
      if (!Buffer.isBuffer(key) || key.length > 512) {
        throw new Malformed('a key is not a short text');
      }
      entries.set(key.toString(), this.#value(depth + 1));
    }
    return entries;
  }
}
