import { lstat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { listFolder } from '../../base/files.ts';
import type { Made } from './ledger.ts';

export type BackupKind = 'scheduled' | 'manual' | 'upgrade';

export interface BackupFacts {
  readonly kind: BackupKind;
  readonly server: string;
  readonly takenAt: string;
  readonly encrypted: boolean;
  /** Release 0.1 put none in a name. */
  readonly clusterId: string | undefined;
}

/** How many of a kind are kept, where `keep` is the config's. With 0, all are. */
export function keptOf(kind: BackupKind, keep: number): number {
  return { manual: 0, scheduled: keep, upgrade: 3 }[kind];
}

const NAME =
  /^(scheduled|manual|upgrade)-(.+)-(\d{4}-\d\d-\d\d)T(\d\d)(\d\d)(\d\d\.\d{3})Z(?:-([0-9a-f]{16}))?\.tar\.gz(\.enc)?$/;

/** Without colons, which scp, tar and FAT all treat as special. */
export function backupName({ kind, server, takenAt, clusterId, encrypted }: BackupFacts): string {
  return `${kind}-${server}-${takenAt.replaceAll(':', '')}-${clusterId}.tar.gz${encrypted ? '.enc' : ''}`;
}

/** Undefined for a name that is not a backup's. */
export function factsOf(name: string): BackupFacts | undefined {
  const [, kind, server = '', day, hour, minute, second, clusterId, suffix] = NAME.exec(name) ?? [];
  const takenAt = `${day}T${hour}:${minute}:${second}Z`;
  return kind ? { kind: kind as BackupKind, server, takenAt, encrypted: suffix !== undefined, clusterId } : undefined;
}

/** The backups in a folder, oldest first. Other files are none of holdfast's business. */
export async function listBackups(folder: string): Promise<(BackupFacts & { readonly name: string })[]> {
  const backups = (await listFolder(folder)).flatMap((name) => {
    const facts = factsOf(name);
    return facts ? [{ name, ...facts }] : [];
  });
  return backups.sort((one, other) => one.takenAt.localeCompare(other.takenAt));
}

/** Those that are still as they were written. One that is gone must not count as kept. */
export async function stillThere(made: readonly Made[]): Promise<Made[]> {
  const found = await Promise.all(made.map(({ file }) => lstat(file).catch(() => undefined)));
  return made.filter(({ bytes }, index) => found[index]?.isFile() && found[index].size === bytes);
}

/** The newest scheduled backup that is still in this folder. */
export async function lastScheduled(made: readonly Made[], folder: string): Promise<Made | undefined> {
  return (await stillThere(made)).findLast(
    ({ kind, file, takenAt }) =>
      kind === 'scheduled' && dirname(file) === resolve(folder) && Date.parse(takenAt) <= Date.now(),
  );
}

/** What the last of these pushes out of its folder. A doubtful backup pushes out only doubtful ones. */
export function expired(made: readonly Made[], keep: number): Made[] {
  const newest = made.at(-1);
  if (!newest || keep === 0) {
    return [];
  }
  const alike = made.filter(({ kind, file }) => kind === newest.kind && dirname(file) === dirname(newest.file));
  const [doubtful, sound] = [alike.filter(({ doubt }) => doubt), alike.filter(({ doubt }) => !doubt)];
  if (newest.doubt) {
    return doubtful.slice(0, -keep);
  }
  const kept = sound.slice(-keep);
  return sound.length < keep ? [] : alike.slice(0, alike.indexOf(kept[0] ?? newest));
}
