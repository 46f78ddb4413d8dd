import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { tolerate } from '../host/errors.ts';
import type { NewEvent, NodeEvent } from '../host/events.ts';
import { listFolder } from '../host/files.ts';
import { MiB } from '../host/input.ts';
import { paths } from '../host/paths.ts';
import { eventFromAudit } from './audit.ts';

export type TimelineEvent = NewEvent & { readonly time: string; readonly bootId?: string };

export interface TimelineOptions {
  readonly events?: string;
  readonly audit?: string;
  /** Of what a file has gained, only so many bytes at its end are read. */
  readonly limit?: number;
}

/** Reads the JSON lines that a folder's files have gained. It knows a file by its inode, so rotation loses nothing. */
class FolderTail {
  readonly #folder: string;
  readonly #limit: number;
  #offsets = new Map<number, number>();

  constructor(folder: string, limit: number) {
    this.#folder = folder;
    this.#limit = limit;
  }

  async newLines(): Promise<string[]> {
    const offsets = new Map<number, number>();
    const texts: string[] = [];
    // Rotated files sort as "audit-TIME.log" before "audit.log", but "previous" after "current".
    const names = (await listFolder(this.#folder)).filter((name) => /\.(log|jsonl)$/.test(name));
    for (const name of names.includes('current.jsonl') ? names.reverse() : names) {
      const file = await tolerate(open(join(this.#folder, name)), 'ENOENT');
      if (!file) {
        continue;
      }
      try {
        const { ino, size } = await file.stat();
        const known = offsets.get(ino) ?? this.#offsets.get(ino) ?? 0;
        const start = Math.max(known > size ? 0 : known, size - this.#limit);
        const { buffer, bytesRead } = await file.read(Buffer.alloc(size - start), 0, size - start, start);
        const bytes = buffer.subarray(0, bytesRead);
        const lastLine = bytes.lastIndexOf('\n') + 1;
        const whole = isJson(bytes.subarray(lastLine).toString()) ? bytesRead : lastLine;
        texts.push(bytes.subarray(0, whole).toString());
        offsets.set(ino, start + whole);
      } finally {
        await file.close();
      }
    }
    this.#offsets = offsets;
    return texts.flatMap((text) => text.split('\n')).filter((line) => line !== '');
  }
}

function isJson(text: string): boolean {
  return parseLine(text) !== undefined;
}

function parseLine(line: string): Partial<NodeEvent> | undefined {
  try {
    return (JSON.parse(line) as Partial<NodeEvent> | null) ?? undefined;
  } catch {
    return undefined;
  }
}

/** The node's own events and, on a server, the pod removals in its API server's audit log. It needs no daemon. */
export class Timeline {
  readonly #own: FolderTail;
  readonly #audit: FolderTail;

  constructor({ events = paths.events, audit = dirname(paths.auditLog), limit = 32 * MiB }: TimelineOptions = {}) {
    this.#own = new FolderTail(events, limit);
    this.#audit = new FolderTail(audit, limit);
  }

  /** All events at the first call, and after that those that are new. */
  async read(): Promise<TimelineEvent[]> {
    const own = (await this.#own.newLines()).map(parseLine).filter((event): event is NodeEvent => event?.format === 1);
    const removals = (await this.#audit.newLines()).flatMap((line) => eventFromAudit(line) ?? []);
    return interleave(own, removals);
  }
}

/** Merges by time without sorting, since a clock that stepped back must not reorder the node's own record. */
function interleave(own: readonly TimelineEvent[], others: readonly TimelineEvent[]): TimelineEvent[] {
  const merged: TimelineEvent[] = [];
  let next = 0;
  for (const event of own) {
    for (let other = others[next]; other && other.time < event.time; other = others[++next]) {
      merged.push(other);
    }
    merged.push(event);
  }
  return merged.concat(others.slice(next));
}
