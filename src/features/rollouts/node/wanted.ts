import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Failure } from '../../../base/errors.ts';
import { compareText } from '../../../base/text.ts';
import { type Entry, entriesOf } from '../config/entries.ts';
import type { ConfigSpec } from '../resources/machine-config.ts';
import { type Accounts, findUser, readAccounts, resolveOwner } from './accounts.ts';
import { withBlock } from './block.ts';
import { ABSENT, type Disk, type Snapshot } from './disk.ts';
import type { Ledger } from './state.ts';

type Snapshots = Record<string, Snapshot>;

export interface FilePlan {
  readonly before: Snapshots;
  readonly after: Snapshots;
  readonly originals: Snapshots;
  readonly keyFiles: string[];
}

/** A config's entries by their path on this host. */
export function placeEntries(host: ConfigSpec, accounts: Accounts): Map<string, Entry> {
  const placed = new Map<string, Entry>();
  for (const [key, entry] of entriesOf(host)) {
    const path = entry.type === 'keys' ? join('/', findUser(accounts, entry.user).home, '.ssh/authorized_keys') : key;
    if (placed.has(path)) {
      throw new Failure(`${path} is given twice: as a file, and by sshKeys`);
    }
    placed.set(path, entry);
  }
  return placed;
}

function withKeys(file: Snapshot & { type: 'file' }, keys: readonly string[]): Snapshot & { type: 'file' } {
  return { ...file, base64: withBlock(Buffer.from(file.base64, 'base64'), keys).toString('base64') };
}

/** What should be at a path, given what is there. */
export function wantedAt(path: string, entry: Entry, found: Snapshot, accounts: Accounts): Snapshot {
  if ('yields' in entry && found.type !== 'absent') {
    return found;
  }
  switch (entry.type) {
    case 'link':
      return { type: 'link', target: entry.target };
    case 'directory':
      return { type: 'directory', mode: entry.mode, ...resolveOwner(accounts, entry) };
    case 'file':
      return {
        type: 'file',
        base64: entry.bytes.toString('base64'),
        mode: entry.mode,
        ...resolveOwner(accounts, entry),
      };
    case 'keys': {
      if (found.type === 'link' || found.type === 'directory') {
        throw new Failure(`${path} is a ${found.type}, and holdfast adds keys only to a plain file`);
      }
      const { uid, gid } = findUser(accounts, entry.user);
      // An existing file keeps its owner and mode, so that a hard link to a private file gives nothing away.
      return withKeys(found.type === 'file' ? found : { type: 'file', base64: '', mode: 0o600, uid, gid }, entry.keys);
    }
  }
}

/** The folders above the entries, each as it should be made if it is missing. */
function foldersAbove(entries: ReadonlyMap<string, Entry>, accounts: Accounts): Map<string, Snapshot> {
  const folders = new Map<string, Snapshot>();
  const root = resolveOwner(accounts, { user: 'root', group: 'root' });
  for (const [path, entry] of entries) {
    let folder = dirname(path);
    if (entry.type === 'keys') {
      const { uid, gid } = findUser(accounts, entry.user);
      // The user's .ssh, and the home above it.
      for (let level = 0; level < 2 && folder !== '/'; level++, folder = dirname(folder)) {
        folders.set(folder, { type: 'directory', mode: 0o700, uid, gid });
      }
    }
    for (; folder !== '/' && !folders.has(folder); folder = dirname(folder)) {
      folders.set(folder, { type: 'directory', mode: 0o755, ...root });
    }
  }
  return folders;
}

/** What a path goes back to when no config manages it any more. */
function released(original: Snapshot, found: Snapshot, keysOnly: boolean): Snapshot {
  if (!keysOnly) {
    return original;
  }
  const rest = found.type === 'file' ? withKeys(found, []) : found;
  return rest.type === 'file' && rest.base64 === '' && original.type === 'absent' ? ABSENT : rest;
}

/** Compares the disk with a config, and changes nothing. */
export async function planFiles(disk: Disk, ledger: Ledger, host: ConfigSpec): Promise<FilePlan> {
  const accounts = await readAccounts(disk);
  const entries = placeEntries(host, accounts);
  const folders = foldersAbove(entries, accounts);
  const plan: FilePlan = { before: {}, after: {}, originals: {}, keyFiles: [] };
  for (const path of new Set([...Object.keys(ledger.originals.files), ...folders.keys(), ...entries.keys()])) {
    const found = await disk.inspect(path);
    const [entry, folder, original] = [entries.get(path), folders.get(path), ledger.originals.files[path]];
    let wanted = original ? released(original, found, ledger.keyFiles.includes(path)) : found;
    // What was there before holdfast stays the host's own, and is not put back later.
    const yields = entry && 'yields' in entry && wanted.type !== 'absent';
    if (entry && !yields) {
      if (wanted.type !== 'absent' && (wanted.type === 'directory') !== (entry.type === 'directory')) {
        throw new Failure(
          `${path} is a ${wanted.type} on this host, and holdfast does not turn that into a ${entry.type}`,
        );
      }
      plan.originals[path] = wanted;
      wanted = wantedAt(path, entry, entry.type === 'keys' ? wanted : found, accounts);
      if (entry.type === 'keys') {
        plan.keyFiles.push(path);
        wanted = found.type === 'file' && ledger.keyFiles.includes(path) ? withKeys(found, entry.keys) : wanted;
      }
    } else if (folder && wanted.type === 'file') {
      throw new Failure(`${path} is a file on this host, and the config needs a folder there`);
    } else if (folder && wanted.type === 'absent') {
      // Holdfast made this folder, or is about to, and takes it away with the last thing in it.
      plan.originals[path] = ABSENT;
      wanted = found.type === 'directory' ? found : folder;
    }
    if (!isDeepStrictEqual(found, wanted)) {
      plan.before[path] = found;
      plan.after[path] = wanted;
    }
  }
  return plan;
}

/** The order in which to make these changes: removals from the inside out, then the rest from the outside in. */
export function inWritingOrder(files: Snapshots): [string, Snapshot][] {
  const sorted = Object.entries(files).sort(([first], [second]) => compareText(first, second));
  const removals = sorted.filter(([, { type }]) => type === 'absent').reverse();
  return [...removals, ...sorted.filter(([, { type }]) => type !== 'absent')];
}
