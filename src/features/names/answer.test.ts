import dns, { type Packet, type RecordType } from 'dns-packet';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { answerQuery } from './answer.ts';
import { buildZone, type NamedNode } from './zone.ts';

const origin = 'internal.test.k8s.local';
const nodes: NamedNode[] = [
  { name: 'one', role: 'server', address: '10.0.0.1' },
  { name: 'six.rack', role: 'worker', address: 'fd00::6' },
];
const zone = buildZone(origin, nodes, ['one']);

function query(name: string, type: RecordType = 'A', rest: Packet = {}): Buffer {
  return dns.encode({ type: 'query', id: 7, flags: dns.RECURSION_DESIRED, questions: [{ name, type }], ...rest });
}

function read(response: Buffer | undefined) {
  const { answers = [], authorities = [], flags = 0, flag_tc, flag_ra } = dns.decode(response ?? Buffer.alloc(0));
  const data = answers.map((answer) => ('data' in answer ? answer.data : undefined));
  return { code: flags & 0xf, data, authority: authorities[0]?.type, truncated: flag_tc, recursive: flag_ra };
}

test.each([
  ['an address', `one.${origin}`, 'A', { code: 0, data: ['10.0.0.1'] }],
  ['any case', `ApI.${origin.toUpperCase()}`, 'A', { code: 0, data: ['10.0.0.1'] }],
  ['an IPv6 address', `six.rack.${origin}`, 'AAAA', { code: 0, data: ['fd00::6'] }],
  ['no data for another type', `one.${origin}`, 'AAAA', { code: 0, data: [], authority: 'SOA' }],
  ['no data for a name with names below it', `rack.${origin}`, 'A', { code: 0, data: [], authority: 'SOA' }],
  ['NXDOMAIN for an unknown node', `ne.${origin}`, 'A', { code: 3, data: [], authority: 'SOA' }],
  ['a refusal outside the zone', 'example.com', 'A', { code: 5, data: [], recursive: false }],
  ['a refusal for a look-alike', `one.x${origin}`, 'A', { code: 5 }],
  ['a refusal for a zone transfer', origin, 'AXFR', { code: 5, data: [] }],
] as const)('answers with %s', (_, name, type, expected) => {
  expect(read(answerQuery(query(name, type), zone, 'udp'))).toMatchObject(expected);
});

test('an answer too long for UDP is marked truncated, and whole over TCP', () => {
  const servers = Array.from(
    { length: 15 },
    (_, n): NamedNode => ({ name: `s${n}`, role: 'server', address: `10.0.0.${n}` }),
  );
  const large = buildZone(origin, servers, []);
  expect(read(answerQuery(query(`api.${origin}`), large, 'udp'))).toMatchObject({ truncated: true, data: [] });
  expect(read(answerQuery(query(`api.${origin}`), large, 'tcp')).data).toHaveLength(15);
});

test('a response is never answered, and an update is not implemented', () => {
  expect(answerQuery(query(`one.${origin}`, 'A', { type: 'response' }), zone, 'udp')).toBeUndefined();
  expect(read(answerQuery(query(origin, 'SOA', { flags: 5 << 11 }), zone, 'udp')).code).toBe(4);
});

test('a name that points at itself is dropped', () => {
  const packet = Buffer.from('000701000001000000000000c00c00010001', 'hex');
  expect(answerQuery(packet, zone, 'udp')).toBeUndefined();
});

test('any name gets its question back, and addresses only from the zone', () => {
  const property = fc.property(fc.domain({ size: 'small' }), fc.boolean(), (domain, inside) => {
    const packet = query(inside ? `${domain.slice(0, 60).replace(/\.$/, '')}.${origin}` : domain);
    const response = answerQuery(packet, zone, 'udp');
    expect(response?.subarray(12, packet.length)).toEqual(packet.subarray(12));
    expect(read(response)).toMatchObject({ code: inside ? 3 : 5, data: [] });
  });
  fc.assert(property, { seed: 4 });
});

test('damaged and random packets are dropped or given a well-formed answer', () => {
  const edns = Buffer.from('0000290400000000000000', 'hex');
  const valid = Buffer.concat([query(`one.${origin}`), edns]);
  valid.writeUInt16BE(1, 10);
  const edits = fc.array(fc.tuple(fc.nat(valid.length - 1), fc.nat(255)), { maxLength: 4 });
  const damaged = fc.tuple(edits, fc.nat(3)).map(([changes, cut]) => {
    const packet = Buffer.from(valid);
    for (const [offset, byte] of changes) {
      packet[offset] = byte;
    }
    return packet.subarray(0, packet.length - (cut === 3 ? 5 : 0));
  });
  const random = fc.uint8Array({ maxLength: 200, size: 'max' }).map((bytes) => Buffer.from(bytes));
  const property = fc.property(fc.oneof(damaged, random), (packet) => {
    const response = answerQuery(packet, zone, 'udp');
    return response === undefined || (dns.decode(response).id === packet.readUInt16BE(0) && response.length <= 1232);
  });
  fc.assert(property, { seed: 4, numRuns: Number(process.env.FUZZ_RUNS ?? 10_000) });
});
