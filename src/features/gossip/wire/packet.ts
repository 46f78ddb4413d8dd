// A UDP datagram, from the outside in: label, encryption, checksum, compression, compound, message.
import { crc32 } from 'node:zlib';
import { type Envelope, expectLabel, labelHeader, SEAL_OVERHEAD, seal, unseal } from './envelope.ts';
import { FieldReader } from './fields.ts';
import { decompress } from './lzw.ts';
import { Malformed } from './malformed.ts';
import { decodeMessage, encodeMessage, type Message, TYPES, withType } from './messages.ts';
import { Reader, tagged } from './msgpack.ts';

const PACKET_SIZE = 1400;
export const PART_LIMIT = 255;
const NESTING_LIMIT = 4;
/** Both limits cover a whole packet, however its parts nest. */
const EXPANSION_LIMIT = 65_536;
const MESSAGE_LIMIT = 1024;

/** The bytes left for the parts of a compound message, if the packet is to cross a network whole. */
export function packetRoom(label: string): number {
  return PACKET_SIZE - labelHeader(label).length - SEAL_OVERHEAD - 2;
}

export function encodePacket(messages: readonly Message[], { label, keys: [key] }: Envelope): Buffer {
  const body = joinParts(messages.map(encodeMessage));
  // The cipher's tag already does a checksum's work.
  const layers = key ? [seal(key, body, Buffer.from(label))] : [tagged(TYPES.checksum, crc32(body), 4), body];
  return Buffer.concat([labelHeader(label), ...layers]);
}

function joinParts(parts: readonly Buffer[]): Buffer {
  if (parts.length === 1 && parts[0]) {
    return parts[0];
  }
  const header = Buffer.allocUnsafe(1 + 2 * parts.length);
  // These writes throw where a count or a length does not fit.
  header.writeUInt8(parts.length);
  for (const [index, part] of parts.entries()) {
    header.writeUInt16BE(part.length, 1 + 2 * index);
  }
  return withType(TYPES.compound, header, ...parts);
}

export function decodePacket(packet: Buffer, { label, keys }: Envelope, ownPort: number): Message[] {
  const reader = new Reader(packet);
  expectLabel(reader, label);
  const payload = packet.subarray(reader.offset);
  const messages: Message[] = [];
  let expansionLeft = EXPANSION_LIMIT;
  const unpack = (bytes: Buffer, depth: number): void => {
    if (depth > NESTING_LIMIT || messages.length >= MESSAGE_LIMIT) {
      throw new Malformed('a packet has too many parts or layers', 'tooLarge');
    }
    if (bytes[0] === TYPES.compound) {
      for (const part of splitParts(bytes)) {
        unpack(part, depth + 1);
      }
    } else if (bytes[0] === TYPES.compressed) {
      const expanded = readCompressed(new Reader(bytes, 1), expansionLeft);
      expansionLeft -= expanded.length;
      unpack(expanded, depth + 1);
    } else {
      messages.push(decodeMessage(bytes, ownPort));
    }
  };
  unpack(removeChecksum(keys.length > 0 ? unseal(keys, payload, Buffer.from(label)) : payload), 0);
  return messages;
}

function removeChecksum(bytes: Buffer): Buffer {
  if (bytes[0] !== TYPES.checksum) {
    return bytes;
  }
  if (new Reader(bytes, 1).unsigned(4) !== crc32(bytes.subarray(5))) {
    throw new Malformed('the checksum is wrong', 'badChecksum');
  }
  return bytes.subarray(5);
}

/** Of a packet that was cut short, the complete parts still count. */
function splitParts(bytes: Buffer): Buffer[] {
  const reader = new Reader(bytes, 1);
  const lengths = Array.from({ length: reader.unsigned(1) }, () => reader.unsigned(2));
  const parts: Buffer[] = [];
  for (const length of lengths) {
    if (reader.offset + length > bytes.length) {
      break;
    }
    parts.push(reader.take(length));
  }
  return parts;
}

/** Expands the body of a "compressed" message. */
export function readCompressed(reader: Reader, limit: number): Buffer {
  const fields = new FieldReader(reader.map());
  if (fields.integer('Algo') !== 0) {
    throw new Malformed('the compression is not LZW');
  }
  return decompress(fields.bytes('Buf', Number.POSITIVE_INFINITY), limit);
}
