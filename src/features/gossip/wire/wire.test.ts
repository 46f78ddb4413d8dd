import { randomBytes } from 'node:crypto';
import { decode as decodeIndependently } from '@msgpack/msgpack';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../../../test/support/gossip-simulator/clock.ts';
import { addressBytes, endpointFromBytes, formatEndpoint, parseEndpoint } from './endpoint.ts';
import { type Envelope, labelHeader } from './envelope.ts';
import { compress, decompress } from './lzw.ts';
import { Malformed } from './malformed.ts';
import { type Alive, encodeMessage, type Message, TYPES, withType } from './messages.ts';
import { encodeMap, Reader, tagged } from './msgpack.ts';
import { decodePacket, encodePacket, readCompressed } from './packet.ts';
import { decodeTags, encodeTags, VERSIONS } from './serf.ts';
import { sizeOf } from './size.ts';
import { encodeStream, type PushPull, StreamDecoder } from './stream.ts';

const PLAIN: Envelope = { label: '', keys: [] };
const SEEDED = { seed: 7946, numRuns: 200 };
const hex = (text: string): Buffer => Buffer.from(text, 'hex');
const decode = (bytes: Buffer, envelope = PLAIN): Message[] => decodePacket(bytes, envelope, 7946);
const compressed = (bytes: Buffer): Buffer => withType(TYPES.compressed, encodeMap({ Algo: 0, Buf: compress(bytes) }));

const name = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 12 });
const u32 = fc.oneof(fc.nat(300), fc.integer({ min: 0, max: 0xffffffff }));
const bytesOf = (length: number): fc.Arbitrary<Uint8Array> => fc.uint8Array({ minLength: length, maxLength: length });
const address = fc.oneof(
  bytesOf(4),
  bytesOf(16),
  bytesOf(16).map((bytes) => bytes.map((byte) => (byte < 200 ? 0 : byte))),
  bytesOf(4).map((bytes) => Buffer.concat([hex('00000000000000000000ffff'), bytes])),
);
const endpoint = fc
  .tuple(address, fc.integer({ min: 1, max: 65535 }))
  .map(([bytes, port]) => endpointFromBytes(Buffer.from(bytes), port));
const sender = fc.option(fc.record({ name, endpoint }), { nil: undefined });
const alive: fc.Arbitrary<Alive> = fc.record({
  kind: fc.constant('alive'),
  name,
  incarnation: u32,
  endpoint,
  meta: fc.uint8Array({ maxLength: 512, size: 'medium' }),
  versions: fc.constant(VERSIONS.serf),
});
const message: fc.Arbitrary<Message> = fc.oneof(
  alive,
  fc.record({ kind: fc.constantFrom('suspect', 'dead'), name, incarnation: u32, accuser: name }),
  fc.record({ kind: fc.constant('ping'), name, sequence: u32, sender }),
  fc.record({ kind: fc.constantFrom('ack', 'nack'), sequence: u32 }),
  fc.record({
    kind: fc.constant('indirectPing'),
    name,
    sequence: u32,
    target: endpoint,
    wantsNack: fc.boolean(),
    sender,
  }),
);
const key = fc
  .constantFrom(16, 24, 32)
  .chain(bytesOf)
  .map((bytes) => Buffer.from(bytes));
const envelope = fc.record({ label: fc.string({ maxLength: 20 }), keys: fc.array(key, { maxLength: 2 }) });
const pushPull: fc.Arbitrary<PushPull> = fc.record({
  kind: fc.constant('pushPull'),
  join: fc.boolean(),
  listings: fc.array(fc.record({ member: alive, state: fc.constantFrom('alive', 'suspect', 'dead', 'left') })),
});

describe('bytes exchanged with memberlist', () => {
  const ping = { kind: 'ping', name: 'a', sequence: 1 } as const;

  test.each([
    ['plain', '0082a44e6f6465a161a55365714e6f01'],
    ['with a checksum', '0c8a4f3e580082a44e6f6465a161a55365714e6f01'],
    ['in a compound', '070100100082a44e6f6465a161a55365714e6f01'],
    ['in a compound that is cut short', '0702001000100082a44e6f6465a161a55365714e6f010082'],
    ['compressed', '0982a4416c676f00a3427566b400010822e5e40d9932a1c2949a52264ec1000101'],
  ])('a ping, %s', (_, bytes) => {
    expect(decode(hex(bytes))).toEqual([ping]);
  });

  test('a ping with a label, encrypted', () => {
    const packet = hex(
      'f4036c616201000102030405060708090a0bfdbd605371105e978983547fb1d5df2c350bfd5ef4cab4af328e2b8b1a388f22',
    );
    const keys = [randomBytes(32), Buffer.from('0123456789abcdef')];
    expect(decode(packet, { label: 'lab', keys })).toEqual([ping]);
    expect(() => decode(packet, { label: '', keys })).toThrow('label');
    expect(() => decode(packet, { label: 'lab', keys: keys.slice(0, 1) })).toThrow('another key');
    expect(() => decode(encodePacket([ping], PLAIN), { label: '', keys })).toThrow('not encrypted');
  });

  test('our bytes are the same', () => {
    expect(encodePacket([ping], PLAIN).toString('hex')).toBe('0c8a4f3e580082a44e6f6465a161a55365714e6f01');
    expect(compress(encodeMessage(ping)).toString('hex')).toBe('00010822e5e40d9932a1c2949a52264ec1000101');
    expect(Buffer.from(encodeTags({ k: 'v' })).toString('hex')).toBe('ff81a16ba176');
  });
});

describe('round trips', () => {
  test('packets, whose sizes are also predicted exactly', () => {
    const property = fc.property(fc.array(message, { minLength: 1 }), envelope, (messages, outer) => {
      expect(decode(encodePacket(messages, outer), outer)).toEqual(messages);
      expect(messages.map(sizeOf)).toEqual(messages.map((part) => encodeMessage(part).length));
    });
    fc.assert(property, SEEDED);
  });

  test('streams, however they are cut into chunks', () => {
    const property = fc.property(pushPull, envelope, fc.integer({ min: 1, max: 300 }), (state, outer, step) => {
      const bytes = Buffer.concat([labelHeader(outer.label), encodeStream(state, outer)]);
      const decoder = new StreamDecoder(outer, 7946, 'request');
      const results = [];
      for (let offset = 0; offset < bytes.length; offset += step) {
        results.push(decoder.push(bytes.subarray(offset, offset + step)));
      }
      expect(results.pop()).toEqual(state);
      expect(results.filter(Boolean)).toEqual([]);
    });
    fc.assert(property, { ...SEEDED, numRuns: 60 });
  });

  test('LZW, past the point where its table fills', () => {
    const random = seededRandom(1);
    for (const length of [0, 1, 253, 254, 255, 256, 3836, 3837, 3838, 3839, 3840, 100_000]) {
      for (const alphabet of [1, 4, 256]) {
        const input = Buffer.from(Array.from({ length }, () => random() * alphabet));
        expect(decompress(compress(input), length).equals(input)).toBe(true);
      }
    }
  });

  test('addresses keep their bytes', () => {
    const property = fc.property(address, (bytes) => {
      const read = endpointFromBytes(Buffer.from(bytes), 80);
      expect(addressBytes(read).equals(bytes)).toBe(true);
      expect(parseEndpoint(formatEndpoint(read), 1)).toEqual({ host: read.host, port: 80 });
    });
    fc.assert(property, SEEDED);
  });

  test('tags, which another msgpack library reads too', () => {
    const tags = fc.dictionary(fc.stringMatching(/^[a-z]{1,40}$/), fc.string(), {
      minKeys: 1,
      maxKeys: 20,
      size: 'max',
    });
    const property = fc.property(tags, (written) => {
      expect(decodeTags(encodeTags(written))).toEqual(written);
      expect(decodeIndependently(encodeTags(written).subarray(1))).toEqual(written);
    });
    fc.assert(property, SEEDED);
  });
});

describe('bad input', () => {
  const ack = encodeMessage({ kind: 'ack', sequence: 1 });
  const inCompound = (part: Buffer): Buffer => withType(TYPES.compound, tagged(1, part.length, 2), part);

  test.each([
    ['expansion', compressed(Buffer.alloc(1_000_000)), 'expands past'],
    ['nesting', [1, 2, 3, 4, 5].reduce(inCompound, ack), 'too many parts or layers'],
    ['depth', hex(`0081a161${'91'.repeat(5000)}`), 'too deep'],
    ['a count that is a lie', hex('0081a161ddffffffff'), 'cut short'],
    ['a checksum', hex('0c000000000280'), 'checksum'],
    ['a name', hex('0081a44e6f6465a1ff'), 'not UTF-8'],
  ])('%s is refused', (_, packet, reason) => {
    expect(() => decode(packet)).toThrow(reason);
  });

  test('a packet may have 4 layers and 1,024 messages, and expand to 64 KiB', () => {
    const ofMany = (count: number, part: Buffer): Buffer => {
      const lengths = Buffer.alloc(2 * count, Buffer.of(part.length >> 8, part.length & 0xff));
      return withType(TYPES.compound, Buffer.of(count), lengths, ...Array(count).fill(part));
    };
    expect(decode([1, 2, 3, 4].reduce(inCompound, ack))).toHaveLength(1);
    expect(decode(ofMany(8, ofMany(128, ack)))).toHaveLength(1024);
    expect(() => decode(ofMany(40, ofMany(128, ack)))).toThrow('too many parts');
    expect(decode(compressed(Buffer.concat([ack], 65_536)))).toHaveLength(1);
  });

  test('a name may have 255 bytes, and metadata 512', () => {
    const [member] = fc.sample(alive, SEEDED) as [Alive];
    const pass = (name: number, meta: number): Message[] =>
      decode(encodeMessage({ ...member, name: 'x'.repeat(name), meta: Buffer.alloc(meta) }));
    expect(pass(255, 512)).toHaveLength(1);
    expect(() => pass(30_000, 512)).toThrow('Node');
    expect(() => pass(255, 30_000)).toThrow('Meta');
  });

  test('a stream may have 8 MiB, compressed or expanded', () => {
    const ofSize = (size: number): Buffer => withType(TYPES.user, encodeMap({ UserMsgLen: size }), Buffer.alloc(size));
    const read = (bytes: Buffer): unknown => new StreamDecoder(PLAIN, 1, 'request').push(bytes)?.kind;
    const [below, above] = [ofSize(8 * 2 ** 20 - 100), ofSize(24 * 2 ** 20)];
    expect([read(below), read(compressed(below))]).toEqual(['user', 'user']);
    expect(() => read(above)).toThrow('longer than 8 MiB');
    expect(() => read(compressed(above))).toThrow('expands past');
  });

  test('a stream that announces too much is refused at once', () => {
    const keyed = new StreamDecoder({ label: '', keys: [randomBytes(16)] }, 1, 'request');
    expect(() => keyed.push(hex('0affffffff'))).toThrow('longer than 8 MiB');
    const header = withType(TYPES.pushPull, encodeMap({ Nodes: 2 ** 31 }));
    expect(() => new StreamDecoder(PLAIN, 1, 'request').push(header)).toThrow('Nodes');
  });

  // FUZZ_RUNS and SEED make a longer or a different run.
  test('mutated messages decode or are Malformed, and nothing else', () => {
    const seed = Number(process.env.SEED ?? 1);
    const random = seededRandom(seed);
    const below = (limit: number): number => Math.floor(random() * limit);
    const plain = fc.sample(message, { seed, numRuns: 60 }).map(encodeMessage);
    const streams = fc.sample(pushPull, { seed, numRuns: 20 }).map((state) => encodeStream(state, PLAIN));
    const expanded = streams.map((bytes) =>
      bytes[0] === TYPES.compressed ? readCompressed(new Reader(bytes, 1), 1e6) : bytes,
    );
    const corpus = [...plain, ...plain.map(inCompound), ...plain.map(compressed), ...streams, ...expanded];
    const outcomes = { decoded: 0, refused: 0 };
    for (let run = 0; run < Number(process.env.FUZZ_RUNS ?? 10_000); run++) {
      const original = corpus[below(corpus.length)] ?? ack;
      const bytes = Buffer.from(original.subarray(0, random() < 0.2 ? below(original.length) : undefined));
      for (let changes = 1 + below(3); changes > 0; changes--) {
        bytes[below(bytes.length)] = below(256);
      }
      decodeTags(withType(0xff, bytes.subarray(1)));
      for (const attempt of [() => decode(bytes), () => new StreamDecoder(PLAIN, 1, 'request').push(bytes)]) {
        try {
          attempt();
          outcomes.decoded++;
        } catch (error) {
          expect(error instanceof Malformed || `${error} on ${bytes.toString('hex')} (seed ${seed})`).toBe(true);
          outcomes.refused++;
        }
      }
    }
    expect(Math.min(outcomes.decoded, outcomes.refused)).toBeGreaterThan(1000);
  });
});
