// LZW as GIF has it: 8-bit literals, and codes of 9 to 12 bits packed least significant bit first.
import { Malformed } from './malformed.ts';

const CLEAR = 256;
const END = 257;
const FIRST_WIDTH = 9;
const TABLE_SIZE = 4096;

export function compress(input: Uint8Array): Buffer {
  const output = Buffer.allocUnsafe(input.length * 2 + 8);
  const codes = new Map<number, number>();
  let length = 0;
  let bits = 0;
  let bitCount = 0;
  let width = FIRST_WIDTH;
  let lastCode = END;
  const write = (code: number): void => {
    bits |= code << bitCount;
    for (bitCount += width; bitCount >= 8; bitCount -= 8) {
      output[length++] = bits & 0xff;
      bits >>>= 8;
    }
  };
  /** Writes a data code, and tells whether the table has room for the entry that goes with it. */
  const writeData = (code: number): boolean => {
    write(code);
    if (++lastCode === 1 << width) {
      width++;
    }
    if (lastCode < TABLE_SIZE - 1) {
      return true;
    }
    write(CLEAR);
    codes.clear();
    width = FIRST_WIDTH;
    lastCode = END;
    return false;
  };
  write(CLEAR);
  let prefix = input[0];
  if (prefix !== undefined) {
    for (const byte of input.subarray(1)) {
      const key: number = (prefix << 8) | byte;
      const known = codes.get(key);
      if (known === undefined && writeData(prefix)) {
        codes.set(key, lastCode);
      }
      prefix = known ?? byte;
    }
    writeData(prefix);
  }
  write(END);
  if (bitCount > 0) {
    output[length++] = bits;
  }
  return output.subarray(0, length);
}

/** Refuses as soon as the output would pass the limit. */
export function decompress(input: Uint8Array, limit: number): Buffer {
  // Each entry is a stretch of the output already written, so only its place and length are kept.
  const starts: number[] = [];
  const lengths: number[] = [];
  let output = Buffer.allocUnsafe(Math.min(limit, input.length * 4));
  let length = 0;
  let previousLength = 0;
  let bits = 0;
  let bitCount = 0;
  let width = FIRST_WIDTH;
  for (const byte of input) {
    bits |= byte << bitCount;
    bitCount += 8;
    if (bitCount < width) {
      continue;
    }
    const code = bits & ((1 << width) - 1);
    bits >>>= width;
    bitCount -= width;
    if (code === END) {
      return output.subarray(0, length);
    }
    if (code === CLEAR) {
      starts.length = 0;
      lengths.length = 0;
      previousLength = 0;
      width = FIRST_WIDTH;
      continue;
    }
    if (previousLength > 0 && END + 1 + starts.length < TABLE_SIZE) {
      starts.push(length - previousLength);
      lengths.push(previousLength + 1);
    }
    const count = code < CLEAR ? 1 : lengths[code - END - 1];
    if (count === undefined) {
      throw new Malformed('compressed data uses a code before defining it');
    }
    if (length + count > limit) {
      throw new Malformed(`compressed data expands past ${limit} bytes`, 'tooLarge');
    }
    if (length + count > output.length) {
      output = Buffer.concat([output], Math.min(limit, (length + count) * 2));
    }
    if (code < CLEAR) {
      output[length] = code;
    } else {
      // Byte by byte, since the newest entry overlaps what is being written.
      const start = starts[code - END - 1] ?? 0;
      for (let index = 0; index < count; index++) {
        output[length + index] = output[start + index] ?? 0;
      }
    }
    length += count;
    previousLength = count;
    if (END + 1 + starts.length === 1 << width && 1 << width < TABLE_SIZE) {
      width++;
    }
  }
  throw new Malformed('compressed data has no end code');
}
