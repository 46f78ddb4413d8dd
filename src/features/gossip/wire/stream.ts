// One message on a TCP connection, from the outside in: label, encryption frame, compression, message.
import { MiB } from '../../../base/input.ts';
import { type Envelope, expectLabel, SEAL_OVERHEAD, seal, unseal } from './envelope.ts';
import { FieldReader } from './fields.ts';
import { compress } from './lzw.ts';
import { Malformed, Truncated } from './malformed.ts';
import {
  type Alive,
  encodeMessage,
  type Message,
  memberFields,
  readBody,
  readMember,
  TYPES,
  withType,
} from './messages.ts';
import { encodeMap, Reader, tagged } from './msgpack.ts';
import { readCompressed } from './packet.ts';

const STATES = ['alive', 'suspect', 'dead', 'left'] as const;
export type MemberState = (typeof STATES)[number];

export interface Listing {
  readonly member: Alive;
  readonly state: MemberState;
}

export interface PushPull {
  readonly kind: 'pushPull';
  /** True for an explicit join, false for periodic repair. */
  readonly join: boolean;
  readonly listings: readonly Listing[];
}

export type StreamMessage = Message | PushPull | { readonly kind: 'error'; readonly text: string };

export const STREAM_LIMIT: number = 8 * MiB;
const LISTING_LIMIT = 32_768;
const WORTH_COMPRESSING = 256;

/** The side that dialled writes the label header in front of this. */
export function encodeStream(message: StreamMessage, { label, keys: [key] }: Envelope): Buffer {
  let body = encodeBody(message);
  if (body.length >= WORTH_COMPRESSING) {
    const packed = withType(TYPES.compressed, encodeMap({ Algo: 0, Buf: compress(body) }));
    body = packed.length < body.length ? packed : body;
  }
  if (!key) {
    return body;
  }
  const header = tagged(TYPES.encrypted, body.length + SEAL_OVERHEAD, 4);
  return Buffer.concat([header, seal(key, body, Buffer.concat([header, Buffer.from(label)]))]);
}

function encodeBody(message: StreamMessage): Buffer {
  if (message.kind === 'error') {
    return withType(TYPES.error, encodeMap({ Error: message.text }));
  }
  if (message.kind !== 'pushPull') {
    return encodeMessage(message);
  }
  const header = encodeMap({ Join: message.join, Nodes: message.listings.length, UserStateLen: 0 });
  const listings = message.listings.map(({ member, state }) =>
    encodeMap({ Name: member.name, State: STATES.indexOf(state), ...memberFields(member) }),
  );
  return withType(TYPES.pushPull, header, Buffer.concat(listings));
}

/** A plain stream has no length in front, so it is parsed as it arrives, and no listing is parsed twice. */
export class StreamDecoder {
  readonly #envelope: Envelope;
  readonly #ownPort: number;
  readonly #labelled: boolean;
  readonly #listings: Listing[] = [];
  #listingsEnd = 0;
  #buffer: Buffer = Buffer.alloc(0);
  #length = 0;

  constructor(envelope: Envelope, ownPort: number, direction: 'request' | 'reply') {
    this.#envelope = envelope;
    this.#ownPort = ownPort;
    this.#labelled = direction === 'request';
  }

  /** Gives the message once it is complete. */
  push(chunk: Buffer): StreamMessage | undefined {
    const length = this.#length + chunk.length;
    if (length > STREAM_LIMIT) {
      throw new Malformed(`a message is longer than ${STREAM_LIMIT / MiB} MiB`, 'tooLarge');
    }
    if (length > this.#buffer.length) {
      this.#buffer = Buffer.concat([this.#buffer], Math.max(length, Math.min(STREAM_LIMIT, this.#length * 2)));
    }
    this.#length += chunk.copy(this.#buffer, this.#length);
    try {
      return this.#readFrame(new Reader(this.#buffer.subarray(0, length)));
    } catch (error) {
      if (error instanceof Truncated) {
        return undefined;
      }
      throw error;
    }
  }

  #readFrame(reader: Reader): StreamMessage {
    const { label, keys } = this.#envelope;
    if (this.#labelled) {
      expectLabel(reader, label);
    }
    const type = reader.unsigned(1);
    if ((type === TYPES.encrypted) !== keys.length > 0) {
      throw new Malformed(keys.length > 0 ? 'the other side has no key' : 'the other side uses a key', 'wrongKey');
    }
    if (type !== TYPES.encrypted) {
      return this.#readMessage(type, reader, true);
    }
    const length = reader.unsigned(4);
    if (length > STREAM_LIMIT) {
      throw new Malformed(`a message is longer than ${STREAM_LIMIT / MiB} MiB`, 'tooLarge');
    }
    const authenticated = Buffer.concat([tagged(type, length, 4), Buffer.from(label)]);
    return this.#readWhole(unseal(keys, reader.take(length), authenticated), true);
  }

  /** Inside a finished layer, bytes that end early will never be completed. */
  #readWhole(bytes: Buffer, mayBeCompressed: boolean): StreamMessage {
    try {
      const reader = new Reader(bytes);
      return this.#readMessage(reader.unsigned(1), reader, mayBeCompressed);
    } catch (error) {
      throw error instanceof Truncated ? new Malformed(error.message) : error;
    }
  }

  #readMessage(type: number, reader: Reader, mayBeCompressed: boolean): StreamMessage {
    if (type === TYPES.compressed && mayBeCompressed) {
      return this.#readWhole(readCompressed(reader, STREAM_LIMIT), false);
    }
    switch (type) {
      case TYPES.pushPull:
        return this.#readPushPull(reader);
      case TYPES.error:
        return { kind: 'error', text: new FieldReader(reader.map()).text('Error', 4096) };
      case TYPES.user:
        return {
          kind: 'user',
          payload: reader.take(new FieldReader(reader.map()).integer('UserMsgLen', STREAM_LIMIT)),
        };
      default:
        return readBody(type, reader, this.#ownPort);
    }
  }

  #readPushPull(reader: Reader): PushPull {
    const header = new FieldReader(reader.map());
    const count = header.integer('Nodes', LISTING_LIMIT);
    const userStateLength = header.integer('UserStateLen', STREAM_LIMIT);
    reader.offset = Math.max(reader.offset, this.#listingsEnd);
    while (this.#listings.length < count) {
      const fields = new FieldReader(reader.map());
      const state = STATES[fields.integer('State')] ?? 'dead';
      this.#listings.push({ member: readMember(fields, 'Name', this.#ownPort), state });
      this.#listingsEnd = reader.offset;
    }
    reader.take(userStateLength);
    return { kind: 'pushPull', join: header.flag('Join'), listings: this.#listings };
  }
}
