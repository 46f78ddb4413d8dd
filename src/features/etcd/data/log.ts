// etcd's write-ahead log: files named SEQUENCE-INDEX.wal, each a row of frames, with zeros after the last. A frame is a
// length of 8 bytes and a protobuf record. The layout is the same from 3.4 to 3.6.
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import type { MemberId } from '../../../base/clients/etcd.ts';
import { encodeMessage, Message } from '../../../base/clients/protobuf.ts';
import { listFolder } from '../../../base/files.ts';

/** Whose data it is. Every file of the log begins with this. */
export interface Owner {
  readonly memberId: MemberId;
  readonly clusterId: string;
}

/** The owner lies within this many bytes of a file's start. */
export const HEAD = 64;
const LENGTH = 8;
const CHUNK = 256 * 1024;
/** Enough of a frame to hold an entry's index. */
const PEEK = 64;
const RECORD = { owner: 1, entry: 2, snapshot: 5 };

/** The log's files, oldest first. */
export async function logFiles(folder: string): Promise<string[]> {
  const names = (await listFolder(folder)).filter((name) => /^[0-9a-f]{16}-[0-9a-f]{16}\.wal$/.test(name));
  return names.map((name) => join(folder, name));
}

/** The owner as the log spells it. */
export function ownerBytes({ memberId, clusterId }: Owner): Buffer {
  const signed = (id: string): bigint => BigInt.asIntN(64, BigInt(id));
  return Buffer.from(encodeMessage({ 1: signed(memberId), 2: signed(clusterId) }));
}

function frameAt(bytes: Buffer, at: number): { size: number; next: number } {
  const size = bytes.readUIntLE(at, 6);
  // The top byte counts the padding up to a multiple of 8.
  return { size, next: at + LENGTH + size + (bytes.readUInt8(at + 7) & 7) };
}

/** Undefined if the bytes do not begin as a log does. */
export function parseOwner(head: Buffer): Owner | undefined {
  try {
    const at = frameAt(head, 0).next;
    const record = new Message(head.subarray(at + LENGTH, at + LENGTH + frameAt(head, at).size));
    const owner = record.message(3);
    return record.number(1) === RECORD.owner ? { memberId: owner.id(1), clusterId: owner.id(2) } : undefined;
  } catch {
    return undefined;
  }
}

export function readOwner(file: string): Promise<Owner | undefined> {
  return withFile(file, async (handle) => {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(HEAD), 0, HEAD, 0);
    return parseOwner(buffer.subarray(0, bytesRead));
  });
}

/** Whether the log, whose newest file this is, goes at least as far as a raft index. */
export async function reaches(file: string, index: number): Promise<boolean> {
  // A file is named for the index that comes next when it is begun.
  if (Number.parseInt(file.slice(-20, -4), 16) - 1 >= index) {
    return true;
  }
  return withFile(file, async (handle) => {
    const chunk = Buffer.alloc(CHUNK);
    for (let position = 0; ; ) {
      const { bytesRead } = await handle.read(chunk, 0, CHUNK, position);
      const { highest, next } = scanFrames(chunk.subarray(0, bytesRead));
      if (highest >= index || next === 0) {
        return highest >= index;
      }
      position += next;
    }
  });
}

/** Gives the highest index among the frames that begin here, and where the first that was not looked at begins. */
function scanFrames(bytes: Buffer): { highest: number; next: number } {
  const limit = bytes.length - (bytes.length === CHUNK ? PEEK : LENGTH + 2);
  const entries: number[] = [];
  const snapshots: number[] = [];
  let at = 0;
  while (at <= limit) {
    const { size, next } = frameAt(bytes, at);
    if (size === 0) {
      break;
    }
    const type = bytes[at + LENGTH + 1];
    if (type === RECORD.entry || type === RECORD.snapshot) {
      (type === RECORD.entry ? entries : snapshots).push(at);
    }
    at = next;
  }
  const indexAt = (field: number) => (frame: number) => fieldIn(bytes.subarray(frame + LENGTH, frame + PEEK), field);
  // Entries come in order, and a power cut may have torn the last.
  return { highest: Math.max(0, ...entries.slice(-2).map(indexAt(3)), ...snapshots.map(indexAt(1))), next: at };
}

/** A number near the start of a record's content, of which the rest may be missing. */
function fieldIn(start: Buffer, wanted: number): number {
  const reader = new BinaryReader(start);
  try {
    // The type, the checksum and the content's length, each with its tag.
    for (let skipped = 0; skipped < 6; skipped++) {
      reader.uint64();
    }
    for (let [field, type] = reader.tag(); field !== wanted; [field, type] = reader.tag()) {
      reader.skip(type);
    }
    return Number(reader.uint64());
  } catch {
    return 0;
  }
}

export async function withFile<T>(file: string, work: (handle: FileHandle) => Promise<T>): Promise<T> {
  const handle = await open(file, 'r');
  return work(handle).finally(() => handle.close());
}
