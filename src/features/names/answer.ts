import { isIP } from 'node:net';
import dns, { type Answer, type DecodedPacket, type OptAnswer, type Question } from 'dns-packet';
import type { Zone } from './zone.ts';

/** Seconds. Short, since the API's name follows which servers are alive. */
const TTL = 5;
const HEADER_SIZE = 12;
const PLAIN_UDP_LIMIT = 512;
/** The largest answer that no common path fragments. */
const EDNS_LIMIT = 1232;
export const QUERY_LIMIT = 1232;
const OPCODE_BITS = 0x7800;
const CODE_BITS = 0x000f;
const CODES = { ok: 0, formatError: 1, serverFailure: 2, noSuchName: 3, notImplemented: 4, refused: 5 } as const;

interface Reply {
  readonly code: number;
  readonly authoritative?: boolean;
  readonly answers?: Answer[];
  readonly authorities?: Answer[];
}

/** Whether a response is `answerQuery`'s refusal of a name outside the zone. */
export function isRefusal(response: Buffer): boolean {
  return (response.readUInt16BE(2) & CODE_BITS) === CODES.refused;
}

/** The same response as SERVFAIL, which clients take for a passing fault. */
export function asServerFailure(response: Buffer): Buffer {
  const copy = Buffer.from(response);
  copy.writeUInt16BE((response.readUInt16BE(2) & ~CODE_BITS) | CODES.serverFailure, 2);
  return copy;
}

/** The response to one packet, or undefined when it is not a well-formed query. */
export function answerQuery(packet: Buffer, zone: Zone, transport: 'udp' | 'tcp'): Buffer | undefined {
  const query = decodeQuery(packet);
  if (query === undefined) {
    return undefined;
  }
  const edns = query.additionals?.find((record): record is OptAnswer => record.type === 'OPT');
  const badVersion = edns !== undefined && edns.ednsVersion !== 0;
  const reply: Reply = badVersion ? { code: CODES.ok } : resolve(query, zone);
  const echoed = (query.flags ?? 0) & (OPCODE_BITS | dns.RECURSION_DESIRED);
  const flags = echoed | reply.code | (reply.authoritative ? dns.AUTHORITATIVE_ANSWER : 0);
  const frame = {
    type: 'response' as const,
    id: query.id,
    questions: query.questions,
    additionals: edns ? [ednsRecord(badVersion)] : [],
  };
  const response = dns.encode({ ...frame, flags, answers: reply.answers, authorities: reply.authorities });
  const udpLimit = Math.min(EDNS_LIMIT, Math.max(PLAIN_UDP_LIMIT, edns?.udpPayloadSize ?? 0));
  if (transport === 'udp' && response.length > udpLimit) {
    return dns.encode({ ...frame, flags: flags | dns.TRUNCATED_RESPONSE });
  }
  return response;
}

function decodeQuery(packet: Buffer): DecodedPacket | undefined {
  if (packet.length < HEADER_SIZE || packet.length > QUERY_LIMIT || packet.readUInt16BE(4) > 1) {
    return undefined;
  }
  try {
    const query = dns.decode(packet);
    // The library reads a label that holds a dot, or bytes that are not UTF-8, as some other name.
    const question = dns.encode({ questions: query.questions }).subarray(HEADER_SIZE);
    const faithful = question.equals(packet.subarray(HEADER_SIZE, HEADER_SIZE + question.length));
    return query.type === 'query' && faithful ? query : undefined;
  } catch {
    return undefined;
  }
}

function resolve(query: DecodedPacket, zone: Zone): Reply {
  const question = query.questions?.[0];
  if (((query.flags ?? 0) & OPCODE_BITS) !== 0) {
    return { code: CODES.notImplemented };
  }
  if (question === undefined) {
    return { code: CODES.formatError };
  }
  const name = question.name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  const inZone = name === zone.origin || name.endsWith(`.${zone.origin}`);
  if (!inZone || question.class !== 'IN' || question.type === 'AXFR' || question.type === 'IXFR') {
    return { code: CODES.refused };
  }
  const answers = recordsFor(question, name, zone);
  if (answers.length > 0) {
    return { code: CODES.ok, authoritative: true, answers };
  }
  // A name exists if anything lies below it: "example" does when a node is called "db.example".
  const exists = name === zone.origin || [...zone.records.keys()].some((known) => `.${known}`.endsWith(`.${name}`));
  return { code: exists ? CODES.ok : CODES.noSuchName, authoritative: true, authorities: [startOfAuthority(zone)] };
}

function recordsFor(question: Question, name: string, zone: Zone): Answer[] {
  const all = (zone.records.get(name) ?? []).map(
    (data): Answer => ({ name: question.name, type: isIP(data) === 4 ? 'A' : 'AAAA', ttl: TTL, data }),
  );
  if (name === zone.origin) {
    all.push(startOfAuthority(zone));
  }
  return all.filter(({ type }) => type === question.type || (question.type as string) === 'ANY');
}

/** Resolvers take from this record how long they may remember a negative answer. */
function startOfAuthority({ origin }: Zone): Answer {
  const timers = { serial: 1, refresh: 3600, retry: 600, expire: 86400, minimum: TTL };
  return { name: origin, type: 'SOA', ttl: TTL, data: { mname: origin, rname: `hostmaster.${origin}`, ...timers } };
}

function ednsRecord(badVersion: boolean): OptAnswer {
  return {
    type: 'OPT',
    name: '.',
    udpPayloadSize: EDNS_LIMIT,
    // The upper bits of BADVERS, which is code 16.
    extendedRcode: badVersion ? 1 : 0,
    ednsVersion: 0,
    flags: 0,
    flag_do: false,
    options: [],
  };
}
