import { createReadStream } from 'node:fs';
import { mkdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { runCommand } from '../../base/command.ts';
import { BadInput, Failure, messageOf, tolerate } from '../../base/errors.ts';
import { makeFolder, removeDurably, syncFolder, TEMPORARY_SUFFIX } from '../../base/files.ts';
import { type Destination, destinationOf, writeOutput } from '../../base/output-file.ts';
import type { Progress } from '../../base/progress.ts';
import { withScratchFolder } from '../../base/scratch.ts';
import { HOUR } from '../../base/time.ts';
import { type BackupSettings, isHookWithheld, settingsOn, WITHHELD_HOOK } from '../../model/config/backup.ts';
import { paths } from '../../model/paths.ts';
import { dataPlacesOf } from '../../model/places.ts';
import type { Problem } from '../../model/problems.ts';
import { configInForce } from '../../runtime/config/in-force.ts';
import { recordEvent } from '../../runtime/events.ts';
import { type NodeState, readState } from '../../runtime/state.ts';
import { looksLikeArchive, openArchive, SNAPSHOT, writeArchive } from './archive.ts';
import { gather } from './gather.ts';
import { amendLedger, exclusively, type Ledger, ledgerFile, readLedger } from './ledger.ts';
import { type Passphrase, readPassphrase } from './passphrase.ts';
import { type BackupKind, backupName, expired, keptOf, lastScheduled, stillThere } from './retention.ts';
import { liesApartFrom, requireRoom, sharesDisk } from './room.ts';
import { upload } from './s3/upload.ts';

const WORK_FOLDER = `${paths.state}/backup-work`;
export const SCRATCH = 'holdfast-backup-';

export interface BackupOptions {
  readonly kind: BackupKind;
  readonly settings: BackupSettings;
  /** As the user gave it: a file, a folder, a pipe or "-". */
  readonly output?: string | undefined;
  /** Unless it is a terminal, or is needed for something else. */
  readonly mayUseStandardOutput?: boolean;
  /** Takes the archive in place of standard output, and gives the path that it got. */
  readonly deliver?: ((name: string, content: AsyncIterable<Buffer>) => Promise<string>) | undefined;
  readonly requestedBy: string;
  readonly progress: Progress;
  /** What this node's daemon finds wrong, which may cast doubt on the backup. */
  problems(): Promise<readonly Problem[]>;
}

export interface BackupResult {
  /** Or "-". */
  readonly file: string;
  readonly bytes: number;
  readonly snapshotBytes: number;
  readonly encrypted: boolean;
  readonly takenAt: string;
  /** Why it may be worth less than an earlier one. */
  readonly doubt?: string | undefined;
  /** Its s3:// address. */
  readonly uploadedTo?: string | undefined;
}

interface Job extends BackupOptions {
  readonly state: NodeState;
  readonly passphrase: Passphrase | undefined;
  readonly takenAt: string;
}

/** Writes a backup, reads it back, and only then gives it its name. A kill leaves no file that passes for a backup. */
export async function takeBackup(options: BackupOptions): Promise<BackupResult> {
  const state = await readState('server');
  const settings = settingsOn(state.cluster, options.settings);
  const passphrase = settings.passphraseFile === undefined ? undefined : await readPassphrase(settings.passphraseFile);
  const job = { ...options, state, settings, passphrase, takenAt: new Date().toISOString() };
  const { kind, takenAt } = job;
  const encrypted = passphrase !== undefined;
  const name = backupName({ kind, server: state.node.name, takenAt, clusterId: state.cluster.id, encrypted });
  const destination = await chooseDestination(job, name);
  if (destination.kind === 'stdout' && !options.mayUseStandardOutput && !options.deliver) {
    throw new BadInput(`--output ${options.output} writes the archive itself to standard output`, {
      fix: 'Redirect it, and leave out --json.',
    });
  }
  if (destination.kind === 'file') {
    const result = await exclusively(() => writeVerified(job, destination.path));
    await announce(job, result);
    // Neither way off the host depends on the other.
    const uploadedTo = await sendToStore(job, result).finally(() => runHook(job, result.file, result.file));
    return { ...result, uploadedTo };
  }
  return withScratchFolder(join(paths.state, SCRATCH), async (folder) => {
    const written = await exclusively(() => writeVerified(job, join(folder, name)));
    const content = createReadStream(written.file);
    const file = await (job.deliver?.(name, content) ?? writeOutput(destination, content).then(() => destination.path));
    await note(job, file === '/dev/null' ? {} : { leftAt: takenAt });
    const result = { ...written, file };
    await announce(job, result);
    await runHook(job, written.file, 'the backup');
    return result;
  });
}

/** Uploads the last scheduled backup, which an earlier run could not. */
export async function uploadLast(given: BackupSettings, progress: Progress): Promise<void> {
  const { cluster } = await readState('server');
  const settings = settingsOn(cluster, given);
  const last = await lastScheduled((await readLedger(cluster)).made, settings.folder);
  if (last && settings.s3) {
    await upload(last, settings.s3, { cluster, settings, progress, requestedBy: 'holdfast' });
  }
}

async function sendToStore(job: Job, { file, bytes, takenAt, doubt }: BackupResult): Promise<string | undefined> {
  const { kind, state, settings, output, progress } = job;
  // A retired server's data would pass for the cluster's newest.
  if (!settings.s3 || output !== undefined || state.node.retired !== undefined) {
    return undefined;
  }
  try {
    return await upload({ file, kind, takenAt, bytes, doubt }, settings.s3, { ...job, cluster: state.cluster });
  } catch (error) {
    // An upgrade goes back by the copy on this host.
    if (kind !== 'upgrade') {
      throw error;
    }
    progress.warn(messageOf(error));
    return undefined;
  }
}

function note({ state }: Job, change: Partial<Ledger>): Promise<void> {
  return amendLedger(state.cluster, () => change);
}

async function chooseDestination({ output, settings }: Job, name: string): Promise<Destination> {
  if (output === undefined) {
    await makeFolder(settings.folder, 0o700);
    return { kind: 'file', path: join(settings.folder, name) };
  }
  if (output !== '-' && (await tolerate(stat(output), 'ENOENT', 'ENOTDIR', 'ELOOP'))?.isDirectory()) {
    return { kind: 'file', path: resolve(output, name) };
  }
  return destinationOf(output, { what: 'a backup', isOwn: looksLikeArchive });
}

async function writeVerified(job: Job, file: string): Promise<BackupResult> {
  const { state, passphrase, takenAt, settings, progress } = job;
  const partial = join(dirname(file), `.backup-${state.node.name}-${state.cluster.id}${TEMPORARY_SUFFIX}`);
  const clear = (): Promise<void> => rm(WORK_FOLDER, { recursive: true, force: true });
  try {
    await Promise.all([clear(), rm(partial, { force: true })]);
    await mkdir(WORK_FOLDER, { mode: 0o700 });
    const copies = (await sharesDisk(dirname(file), [WORK_FOLDER])) ? 2 : 1;
    progress.step('Taking a snapshot of etcd');
    const record = await gather(WORK_FOLDER, {
      ...job,
      passphraseFile: settings.passphraseFile,
      requireRoom: (bytes) => requireRoom(paths.state, copies * bytes, 'a backup'),
    });
    const snapshotBytes = (await stat(join(WORK_FOLDER, SNAPSHOT))).size;
    progress.step('Writing the archive');
    await writeArchive(WORK_FOLDER, record, partial, passphrase);
    progress.step('Reading it back');
    await clear();
    await openArchive(partial, WORK_FOLDER, { passphrase, name: file });
    const bytes = (await stat(partial)).size;
    await rename(partial, file);
    await syncFolder(dirname(file));
    const result = { file, bytes, snapshotBytes, encrypted: passphrase !== undefined, takenAt, doubt: record.doubt };
    await enterAndRotate(job, result);
    return result;
  } finally {
    await Promise.all([clear(), rm(partial, { force: true })]);
  }
}

async function enterAndRotate(job: Job, { file, bytes, takenAt, doubt }: BackupResult): Promise<void> {
  const { kind, state, settings, output } = job;
  const ledger = await readLedger(state.cluster);
  const made = await stillThere([
    ...ledger.made,
    ...(kind === 'manual' ? [] : [{ file, kind, takenAt, bytes, doubt }]),
  ]);
  const old = expired(made, keptOf(kind, settings.keep));
  for (const { file: path } of old) {
    await removeDurably(path);
    const message = `Removed ${path}, since newer ${kind} backups have taken its place.`;
    await recordEvent({ component: 'backup', action: 'expired', message, requestedBy: 'holdfast' });
  }
  const hasLeft = await liesApartFrom(file, ['/', paths.state, dataPlacesOf(await configInForce()).etcd]);
  await ledgerFile.write({
    ...ledger,
    made: made.filter((entry) => !old.includes(entry)),
    writtenAt: output === undefined ? takenAt : ledger.writtenAt,
    leftAt: hasLeft ? takenAt : ledger.leftAt,
  });
}

async function announce({ kind, requestedBy, progress }: Job, { file, doubt }: BackupResult): Promise<void> {
  const where = file === '-' ? 'to standard output' : file;
  const message = `Wrote the ${kind} backup ${where}.${doubt ? ` It is doubtful: ${doubt}.` : ''}`;
  await recordEvent({ component: 'backup', action: 'saved', message, requestedBy });
  if (doubt) {
    progress.warn(`this backup is doubtful: ${doubt}`);
  }
}

async function runHook(job: Job, file: string, name: string): Promise<void> {
  const { kind, settings, progress } = job;
  if (settings.hook.length === 0) {
    return;
  }
  if (isHookWithheld(settings)) {
    const message = `${name} was written, but ${WITHHELD_HOOK.message}`;
    await recordEvent({ component: 'backup', action: 'withheld', message, requestedBy: 'holdfast' });
    if (kind === 'manual') {
      throw new Failure(message, { fix: WITHHELD_HOOK.fix });
    }
    progress.warn(message);
    return;
  }
  progress.step('Running the hook');
  try {
    await runCommand([...settings.hook, file], { timeout: HOUR });
  } catch (cause) {
    const message = `${name} was written, but the hook failed: ${messageOf(cause)}`;
    await note(job, kind === 'scheduled' ? { hookFailure: message } : {});
    throw new Failure(message, { cause });
  }
  await note(job, { leftAt: job.takenAt, hookFailure: undefined });
}
