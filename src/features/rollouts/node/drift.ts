import { lstat } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../base/errors.ts';
import { isWithin } from '../../../base/files.ts';
import { MINUTE, monotonic } from '../../../base/time.ts';
import { recordEvent } from '../../../runtime/events.ts';
import type { Entry } from '../config/entries.ts';
import type { Rendered } from '../config/render.ts';
import { formatMode } from '../resources/fields.ts';
import type { Drift } from '../resources/node-record.ts';
import { type Accounts, readAccounts } from './accounts.ts';
import type { Disk, Snapshot } from './disk.ts';
import type { Host } from './host.ts';
import { setEditsAside } from './set-aside.ts';
import { doAll, writingActs } from './settle.ts';
import { UNTOUCHED } from './state.ts';
import { placeEntries, planFiles, wantedAt } from './wanted.ts';

/** Past this, some other program also manages the file, and a repair would only start a fight. */
const MOST_REPAIRS = 5;
const REPAIR_MEMORY = 10 * MINUTE;

/** This goes into events and the API, so it holds nothing of a file's content. */
function describe(entry: Entry, found: Snapshot, wanted: Snapshot): string {
  if (found.type === 'absent' || found.type !== wanted.type) {
    return found.type === 'absent' ? 'is missing' : `is a ${found.type}, not a ${wanted.type}`;
  }
  if (found.type === 'link' || wanted.type === 'link') {
    return `points to ${found.type === 'link' && found.target.slice(0, 1000)}`;
  }
  if (entry.type === 'keys') {
    return "has had holdfast's keys changed";
  }
  const edited = found.type === 'file' && wanted.type === 'file' && found.base64 !== wanted.base64;
  const problems = [
    edited && 'has other content',
    found.mode !== wanted.mode && `has mode ${formatMode(found.mode)}, not ${formatMode(wanted.mode)}`,
    (found.uid !== wanted.uid || found.gid !== wanted.gid) &&
      `belongs to ${found.uid}:${found.gid}, not ${wanted.uid}:${wanted.gid}`,
  ];
  return problems.filter(Boolean).join(', and ');
}

async function compare(disk: Disk, path: string, entry: Entry, accounts: Accounts): Promise<Drift | undefined> {
  try {
    const found = await disk.inspect(path);
    const wanted = wantedAt(path, entry, found, accounts);
    return isDeepStrictEqual(found, wanted) ? undefined : { path, problem: describe(entry, found, wanted) };
  } catch (error) {
    return { path, problem: `cannot be checked: ${messageOf(error)}` };
  }
}

/** The drift with its diffs, for root on the node who asks for them. */
export async function showDrift(disk: Disk, config: Rendered): Promise<Drift[]> {
  const { diffContents } = await import('../config/diff.ts');
  const accounts = await readAccounts(disk);
  const shown: Drift[] = [];
  for (const [path, entry] of placeEntries(config.host, accounts)) {
    const drift = await compare(disk, path, entry, accounts);
    const found = drift && (await disk.inspect(path).catch(() => undefined));
    if (drift && entry.type === 'file' && found?.type === 'file') {
      const given = { bytes: entry.bytes, open: (entry.mode & 0o004) !== 0 };
      const present = { bytes: Buffer.from(found.base64, 'base64'), open: (found.mode & 0o004) !== 0 };
      shown.push({ ...drift, diff: diffContents(given, present).join('\n') });
    } else if (drift) {
      shown.push(drift);
    }
  }
  return shown;
}

/** Finds where the disk has moved away from the applied config. A file that has not changed costs one lstat. */
export class DriftWatch {
  readonly #host: Pick<Host, 'disk' | 'system'>;
  readonly #record: typeof recordEvent;
  readonly #seen = new Map<string, { readonly signature: string; readonly drift: Drift | undefined }>();
  #repairs: { readonly path: string; readonly at: number }[] = [];
  #placed: { readonly config: Rendered; readonly entries: ReadonlyMap<string, Entry> } | undefined;

  constructor(host: Pick<Host, 'disk' | 'system'>, record: typeof recordEvent = recordEvent) {
    this.#host = host;
    this.#record = record;
  }

  /** Returns the drift that remains. */
  async check(config: Rendered, repair: boolean): Promise<Drift[]> {
    const drift = await this.#scan(config);
    this.#repairs = this.#repairs.filter(({ at }) => monotonic() - at < REPAIR_MEMORY);
    const due = drift
      .map(({ path }) => path)
      .filter((path) => this.#repairs.filter((earlier) => earlier.path === path).length < MOST_REPAIRS);
    if (!repair || due.length === 0) {
      return drift;
    }
    this.#repairs.push(...due.map((path) => ({ path, at: monotonic() })));
    const event = { component: 'updates', requestedBy: 'holdfast' };
    try {
      await this.#repair(config, due);
      await this.#record({ ...event, action: 'repaired', message: `put back ${due.join(', ')}` });
    } catch (error) {
      await this.#record({ ...event, action: 'repair-failed', message: `cannot repair drift: ${messageOf(error)}` });
    }
    return this.#scan(config);
  }

  async #repair(config: Rendered, paths: readonly string[]): Promise<void> {
    // With no ledger the plan only adds, and it includes any folder that went missing with a file.
    const { before, after } = await planFiles(this.#host.disk, UNTOUCHED.ledger, config.host);
    const needed = Object.entries(after).filter(([path]) => paths.some((each) => isWithin(each, path)));
    const replaced = Object.fromEntries(Object.entries(before).filter(([path]) => paths.includes(path)));
    for (const message of await setEditsAside(this.#host.disk, config.host, replaced)) {
      await this.#record({ component: 'updates', action: 'set-aside', message, requestedBy: 'holdfast' });
    }
    await doAll(writingActs(this.#host, { files: Object.fromEntries(needed), enabled: {}, sysctls: {} }));
  }

  async #scan(config: Rendered): Promise<Drift[]> {
    const { disk } = this.#host;
    if (this.#placed?.config !== config) {
      this.#placed = { config, entries: placeEntries(config.host, await readAccounts(disk)) };
      this.#seen.clear();
    }
    let accounts: Accounts | undefined;
    for (const [path, entry] of this.#placed.entries) {
      const stats = await lstat(disk.pathOf(path), { bigint: true }).catch(() => undefined);
      // Any write, chmod or chown moves the change time, and no program can set it back.
      const signature = `${stats?.ino} ${stats?.size} ${stats?.mode} ${stats?.ctimeNs}`;
      const earlier = this.#seen.get(path);
      if (earlier?.signature !== signature) {
        accounts ??= await readAccounts(disk);
        const drift = await compare(disk, path, entry, accounts);
        this.#seen.set(path, { signature, drift });
        if (drift && drift.problem !== earlier?.drift?.problem) {
          await this.#record({ component: 'updates', action: 'drifted', message: `${path} ${drift.problem}` });
        }
      }
    }
    return [...this.#seen.values()].flatMap(({ drift }) => drift ?? []);
  }
}
