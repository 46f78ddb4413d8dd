import { addressBytes, type Endpoint, endpointFromBytes } from './endpoint.ts';
import { FieldReader } from './fields.ts';
import { Malformed } from './malformed.ts';
import { encodeMap, type Fields, Reader } from './msgpack.ts';

/** What a member says of itself. It is both a rumour and an entry in the member table. */
export interface Alive {
  readonly kind: 'alive';
  readonly name: string;
  readonly incarnation: number;
  readonly endpoint: Endpoint;
  readonly meta: Uint8Array;
  /** Lowest, highest and current version of the protocol, then the same for the application. */
  readonly versions: Uint8Array;
}

/** A death that names its subject as the accuser is a voluntary leave. */
export interface Accusation {
  readonly kind: 'suspect' | 'dead';
  readonly name: string;
  readonly incarnation: number;
  readonly accuser: string;
}

export interface Sender {
  readonly name: string;
  readonly endpoint: Endpoint;
}

export interface Ping {
  readonly kind: 'ping';
  readonly sequence: number;
  /** Only the member of this name may answer. */
  readonly name: string;
  readonly sender?: Sender | undefined;
}

export interface IndirectPing {
  readonly kind: 'indirectPing';
  readonly sequence: number;
  readonly name: string;
  readonly target: Endpoint;
  readonly wantsNack: boolean;
  readonly sender?: Sender | undefined;
}

export interface Answer {
  readonly kind: 'ack' | 'nack';
  readonly sequence: number;
}

export interface UserMessage {
  readonly kind: 'user';
  readonly payload: Uint8Array;
}

export type Rumour = Alive | Accusation;
export type Message = Rumour | Ping | IndirectPing | Answer | UserMessage;

export const TYPES = {
  ping: 0,
  indirectPing: 1,
  ack: 2,
  suspect: 3,
  alive: 4,
  dead: 5,
  pushPull: 6,
  compound: 7,
  user: 8,
  compressed: 9,
  encrypted: 10,
  nack: 11,
  checksum: 12,
  error: 13,
} as const;

export const META_LIMIT = 512;

export function withType(type: number, ...body: Uint8Array[]): Buffer {
  return Buffer.concat([Buffer.of(type), ...body]);
}

export function encodeMessage(message: Message): Buffer {
  return withType(TYPES[message.kind], message.kind === 'user' ? message.payload : encodeMap(fieldsOf(message)));
}

function fieldsOf(message: Exclude<Message, UserMessage>): Fields {
  switch (message.kind) {
    case 'ping':
      return { Node: message.name, SeqNo: message.sequence, ...senderFields(message.sender) };
    case 'indirectPing':
      return {
        Nack: message.wantsNack,
        Node: message.name,
        Port: message.target.port,
        SeqNo: message.sequence,
        Target: addressBytes(message.target),
        ...senderFields(message.sender),
      };
    case 'ack':
    case 'nack':
      return { SeqNo: message.sequence };
    case 'alive':
      return { Node: message.name, ...memberFields(message) };
    case 'suspect':
    case 'dead':
      return { From: message.accuser, Incarnation: message.incarnation, Node: message.name };
  }
}

function senderFields(sender: Sender | undefined): Fields {
  if (!sender) {
    return {};
  }
  return { SourceAddr: addressBytes(sender.endpoint), SourceNode: sender.name, SourcePort: sender.endpoint.port };
}

/** All but the name, whose key differs between a rumour and a push/pull. */
export function memberFields({ endpoint, incarnation, meta, versions }: Alive): Fields {
  return { Addr: addressBytes(endpoint), Incarnation: incarnation, Meta: meta, Port: endpoint.port, Vsn: versions };
}

/** `ownPort` stands in for port 0, which means "the same as yours". */
export function readMember(fields: FieldReader, nameKey: 'Node' | 'Name', ownPort: number): Alive {
  const name = fields.text(nameKey);
  // Copies, so that a table entry does not keep a whole packet in memory.
  const versions = new Uint8Array(fields.bytes('Vsn', 6));
  const meta = new Uint8Array(fields.bytes('Meta', META_LIMIT));
  const [lowest = 0, highest = 0] = versions;
  if (name === '' || versions.length < 6 || lowest === 0 || lowest > highest) {
    throw new Malformed('a member has no name, or no valid versions');
  }
  const endpoint = endpointFromBytes(fields.bytes('Addr', 16), fields.integer('Port', 65535) || ownPort);
  return { kind: 'alive', name, incarnation: fields.integer('Incarnation'), endpoint, meta, versions };
}

export function decodeMessage(bytes: Buffer, ownPort: number): Message {
  const reader = new Reader(bytes);
  const type = reader.unsigned(1);
  return type === TYPES.user ? { kind: 'user', payload: bytes.subarray(1) } : readBody(type, reader, ownPort);
}

export function readBody(type: number, reader: Reader, ownPort: number): Message {
  const fields = new FieldReader(reader.map());
  switch (type) {
    case TYPES.ping:
      return { kind: 'ping', sequence: fields.integer('SeqNo'), name: fields.text('Node'), sender: readSender(fields) };
    case TYPES.indirectPing:
      return {
        kind: 'indirectPing',
        sequence: fields.integer('SeqNo'),
        name: fields.text('Node'),
        target: endpointFromBytes(fields.bytes('Target', 16), fields.integer('Port', 65535) || ownPort),
        wantsNack: fields.flag('Nack'),
        sender: readSender(fields),
      };
    case TYPES.ack:
    case TYPES.nack:
      return { kind: type === TYPES.ack ? 'ack' : 'nack', sequence: fields.integer('SeqNo') };
    case TYPES.alive:
      return readMember(fields, 'Node', ownPort);
    case TYPES.suspect:
    case TYPES.dead:
      return {
        kind: type === TYPES.dead ? 'dead' : 'suspect',
        name: fields.text('Node'),
        incarnation: fields.integer('Incarnation'),
        accuser: fields.text('From'),
      };
    default:
      throw new Malformed(`message type ${type} is unknown`);
  }
}

function readSender(fields: FieldReader): Sender | undefined {
  const address = fields.bytes('SourceAddr', 16);
  const port = fields.integer('SourcePort', 65535);
  if (address.length === 0 || port === 0) {
    return undefined;
  }
  return { name: fields.text('SourceNode'), endpoint: endpointFromBytes(address, port) };
}
