// Scratch folders can hold a decrypted snapshot or gigabytes of programs, so none may outlast its work.
import { rmSync } from 'node:fs';
import { lstat, mkdtemp, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { codeOf, succeeds } from './errors.ts';
import { listFolder } from './files.ts';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const WHOLLY = { recursive: true, force: true } as const;
const inUse = new Set<string>();

/**
 * Runs work in a new private folder whose path begins with `prefix`, and removes the folder however the work ends.
 * One that SIGKILL or a power cut left is removed by the next call with the same prefix.
 */
export async function withScratchFolder<T>(prefix: string, work: (folder: string) => Promise<T>): Promise<T> {
  await succeeds(removeAbandoned(prefix));
  const folder = await mkdtemp(`${prefix}${process.pid}-`);
  if (inUse.add(folder).size === 1) {
    listen('prependListener');
  }
  try {
    return await work(folder);
  } finally {
    await rm(folder, WHOLLY).finally(() => {
      inUse.delete(folder);
      if (inUse.size === 0) {
        listen('off');
      }
    });
  }
}

/** Ahead of other listeners, since one that listens once can no longer be counted after its turn. */
function listen(how: 'prependListener' | 'off'): void {
  const events: NodeJS.EventEmitter = process;
  events[how]('exit', removeAll);
  for (const signal of ENDING_SIGNALS) {
    events[how](signal, endBy);
  }
}

function removeAll(): void {
  for (const folder of inUse) {
    rmSync(folder, { ...WHOLLY, maxRetries: 3 });
  }
}

/** A command that listens for the signal itself winds up in its own way. Any other ends as if nobody had listened. */
function endBy(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) === 1) {
    removeAll();
    listen('off');
    process.kill(process.pid, signal);
  }
}

async function removeAbandoned(prefix: string): Promise<void> {
  const [parent, start] = [dirname(prefix), basename(prefix)];
  for (const name of await listFolder(parent)) {
    const pid = name.startsWith(start)
      ? /^([1-9]\d{0,6})-[A-Za-z\d]{6}$/.exec(name.slice(start.length))?.[1]
      : undefined;
    if (pid !== undefined && hasEnded(Number(pid))) {
      const found = await lstat(join(parent, name));
      if (found.isDirectory() && found.uid === process.getuid?.() && (found.mode & 0o777) === 0o700) {
        await rm(join(parent, name), WHOLLY);
      }
    }
  }
}

function hasEnded(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'ESRCH';
  }
}
