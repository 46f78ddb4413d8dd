// What a reset saves before it deletes: etcd's data where no other server is known to have it, and the manifests.
import { cp, lstat, realpath, rename, rmdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { MemberBook } from '../../config/members.ts';
import type { Config } from '../../config/schema.ts';
import type { NodeRecord } from '../../config/state.ts';
import { COPIES_FOLDER } from '../../controlplane/manifests/copies.ts';
import { MANIFESTS_FOLDER } from '../../controlplane/manifests/folder.ts';
import { runCommand } from '../../host/command.ts';
import { codeOf, tolerate } from '../../host/errors.ts';
import { currentUser } from '../../host/events.ts';
import { exists, linkDurably, listFolder, makeFolder, removeDurably, syncFolder } from '../../host/files.ts';
import { isWithin, paths } from '../../host/paths.ts';
import { listMounts } from '../../host/proc.ts';
import { HOUR } from '../../host/time.ts';
import { SET_ASIDE } from './places.ts';
import type { Before } from './scope.ts';
import type { Stage } from './stage.ts';
import { ETCD_LOG_ENTRIES } from './state-names.ts';

/** Only a removal that other servers carry out shows that they have the data. */
export async function mayHoldOnlyCopy(node: NodeRecord | undefined, isLeaving: boolean): Promise<boolean> {
  const servers = (await MemberBook.open().catch(() => undefined))?.servers ?? [];
  return !node || !isLeaving || node.retired !== undefined || servers.every(({ name }) => name === node.name);
}

export async function hasMemberData({ data, paths: before }: Before): Promise<boolean> {
  const member = join(data.etcd, 'member');
  return !before.includes(member) && (await exists(member));
}

export const BACKUP_STAGE = 'last-backup';
export const DATA_STAGE = 'set-aside';

export function backupStage({ backup }: Config): Stage {
  return {
    name: BACKUP_STAGE,
    title: "Take a last backup, since this may be the only copy of the cluster's data",
    list: async () => [`into ${backup.folder}; if that fails, etcd's data moves to ${SET_ASIDE}`],
    async remove(_, progress) {
      const { takeBackup } = await import('../../controlplane/backup/take.ts');
      // A hook that hangs or fails must not keep a host from being reset.
      const settings = { ...backup, hook: [] };
      const { file } = await takeBackup({ kind: 'manual', settings, requestedBy: currentUser(), progress });
      progress.step(`The last backup is ${file}`);
    },
  };
}

/** `stamp` is the same for every run of one reset. Behind a backup it is only the second choice, and lists nothing. */
export function dataStage(stamp: string, followsBackup: boolean): Stage {
  const aside = join(SET_ASIDE, `before-reset-${stamp}`);
  return {
    name: DATA_STAGE,
    title: "Set etcd's data aside, with the keys that open it",
    list: async () => (followsBackup ? [] : [aside]),
    async remove(before) {
      if (await hasMemberData(before)) {
        await setDataAside(before, aside);
      }
    },
  };
}

async function setDataAside({ data }: Before, aside: string): Promise<void> {
  const member = join(data.etcd, 'member');
  await makeFolder(aside, 0o700);
  const records = ['node.json', 'cluster.json', 'members.json', 'spare'].map((name) => join(paths.state, name));
  for (const path of [paths.pki, paths.config, paths.configFolder, ...records]) {
    await tolerate(cp(path, join(aside, basename(path)), { recursive: true, dereference: true }), 'ENOENT');
  }
  if (data.etcdLog !== join(member, 'wal')) {
    for (const name of (await listFolder(data.etcdLog)).filter((each) => ETCD_LOG_ENTRIES.test(each))) {
      await cp(join(data.etcdLog, name), join(aside, 'wal', name));
    }
  }
  await runCommand(['sync', '--file-system', aside], { timeout: HOUR });
  const folder = join(aside, 'etcd');
  await makeFolder(folder, 0o700);
  try {
    await rename(member, join(folder, 'member'));
  } catch (error) {
    if (codeOf(error) !== 'EXDEV') {
      throw error;
    }
    // Data on a disk of its own stays on that disk.
    const onItsDisk = join(data.etcd, basename(aside));
    await makeFolder(onItsDisk, 0o700);
    await rmdir(folder);
    await linkDurably(folder, onItsDisk);
    await rename(member, join(onItsDisk, 'member'));
  }
  await Promise.all([folder, data.etcd].map(syncFolder));
}

async function listManifestFolders(): Promise<string[]> {
  const folders = [MANIFESTS_FOLDER, COPIES_FOLDER];
  const entries = await Promise.all(folders.map(listFolder));
  return folders.filter((_, index) => entries[index]?.length !== 0);
}

export function manifestStage(stamp: string): Stage {
  return {
    name: 'manifests',
    title: `Move to ${SET_ASIDE}, so that the next cluster does not apply them`,
    list: listManifestFolders,
    async remove(_, progress) {
      for (const folder of await listManifestFolders()) {
        const aside = join(SET_ASIDE, `${basename(folder)}-${stamp}`);
        await makeFolder(SET_ASIDE, 0o700);
        if ((await lstat(folder)).isSymbolicLink()) {
          await linkDurably(aside, await realpath(folder));
          await removeDurably(folder);
        } else if (await holdsMount(folder)) {
          progress.warn(
            `${folder} is or holds a mount, and stays; the next cluster on this host will apply what is in it`,
          );
        } else {
          // mv(1) copies when set-aside is on another disk.
          await runCommand(['mv', '--backup=numbered', '--no-target-directory', '--', folder, aside], {
            timeout: HOUR,
          });
        }
      }
    },
  };
}

async function holdsMount(path: string): Promise<boolean> {
  const real = await realpath(path);
  return (await listMounts()).some((mount) => isWithin(mount.path, real));
}
