// The little of Serf that a member needs to be a good neighbour to it: tags, versions and the leave intent.
import { Malformed } from './malformed.ts';
import { type UserMessage, withType } from './messages.ts';
import { encodeMap, Reader } from './msgpack.ts';

export type Tags = Readonly<Record<string, string>>;

/** Peers refuse a member whose application versions do not overlap theirs, so no one vector suits both. */
export const VERSIONS = {
  serf: Uint8Array.of(1, 5, 2, 2, 5, 4),
  memberlist: Uint8Array.of(1, 5, 2, 0, 0, 0),
} as const;

const TAGS_MARK = 0xff;
const LEAVE_INTENT = 0;

export function encodeTags(tags: Tags): Uint8Array {
  return Object.keys(tags).length === 0 ? new Uint8Array() : withType(TAGS_MARK, encodeMap(tags));
}

/** As in Serf, metadata that is not a tag map is shown as the tag "role". */
export function decodeTags(meta: Uint8Array): Tags {
  const bytes = Buffer.from(meta.buffer, meta.byteOffset, meta.length);
  if (bytes[0] !== TAGS_MARK) {
    return bytes.length === 0 ? {} : { role: bytes.toString() };
  }
  try {
    const entries = [...new Reader(bytes, 1).map()];
    return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.isBuffer(value) ? value.toString() : '']));
  } catch (error) {
    if (error instanceof Malformed) {
      return {};
    }
    throw error;
  }
}

/** Without this Serf lists a member that left as failed. `time` must rise from one leave to the next. */
export function leaveIntent(name: string, time: number): UserMessage {
  return { kind: 'user', payload: withType(LEAVE_INTENT, encodeMap({ LTime: time, Node: name })) };
}
