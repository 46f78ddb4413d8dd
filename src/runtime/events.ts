import { open, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { isRecord, jsonIn } from '../base/data.ts';
import { messageOf } from '../base/errors.ts';
import { makeFolder, readIfExists } from '../base/files.ts';
import { MiB } from '../base/input.ts';
import { log } from '../base/log.ts';
import { readBootId } from '../base/proc.ts';
import { serializer } from '../base/tasks.ts';
import { paths } from '../model/paths.ts';
import { asker } from './cli/asker.ts';

export interface NewEvent {
  /** A program's name, or the part of holdfast that acted. */
  readonly component: string;
  /** A short fixed word for scripts, such as "restarted". */
  readonly action: string;
  /** What happened and why, in a sentence. */
  readonly message: string;
  readonly evidence?: readonly string[];
  /** Who asked: a user, a node, or "holdfast" for its own decisions. Absent for what was only observed. */
  readonly requestedBy?: string;
}

export interface NodeEvent extends NewEvent {
  readonly format: 1;
  readonly time: string;
  readonly bootId: string;
}

const SEGMENT_LIMIT = 2 * MiB;
const inOrder = serializer();

/** Adds to the node's timeline, which keeps the last 2 to 4 MiB. A full disk costs the record, never the action. */
export function recordEvent(event: NewEvent, folder: string = paths.events): Promise<void> {
  const time = new Date().toISOString();
  return inOrder(async () => {
    const evidence = event.evidence?.slice(-20).map((line) => line.slice(0, 1000));
    const message = event.message.slice(0, 2000);
    const entry: NodeEvent = { format: 1, time, bootId: await readBootId(), ...event, message, evidence };
    await makeFolder(folder, 0o700);
    const file = await open(join(folder, 'current.jsonl'), 'a', 0o600);
    try {
      // The leading newline closes a line that a power cut left unfinished.
      await file.write(`\n${JSON.stringify(entry)}`);
      await file.datasync();
      if ((await file.stat()).size > SEGMENT_LIMIT) {
        await rename(join(folder, 'current.jsonl'), join(folder, 'previous.jsonl'));
      }
    } finally {
      await file.close();
    }
  }).catch((error: unknown) => log.error(`cannot record "${event.message}": ${messageOf(error)}`));
}

/** The timeline, oldest first. */
export async function readEvents(folder: string = paths.events): Promise<NodeEvent[]> {
  const segments = await Promise.all(
    ['previous.jsonl', 'current.jsonl'].map((name) => readIfExists(join(folder, name))),
  );
  const lines = segments.join('\n').split('\n');
  // A line may be empty, or torn by a power cut.
  return lines.map(jsonIn).filter((event): event is NodeEvent => isRecord(event) && event.format === 1);
}

/** Who is running this command, for `requestedBy`. */
export function currentUser(): string {
  if (asker) {
    return asker.name;
  }
  return process.env.SUDO_USER ? `${process.env.SUDO_USER} (by sudo)` : (process.env.USER ?? 'root');
}
