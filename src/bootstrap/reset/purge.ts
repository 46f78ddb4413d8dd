// Backups and data that was set aside hold a cluster's keys, and outlast a reset unless it is told to purge.
import { readlink } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { type DataPlaces, dataPlacesOf } from '../../config/places.ts';
import type { Config } from '../../config/schema.ts';
import type { NodeRecord } from '../../config/state.ts';
import { listBackups } from '../../controlplane/backup/retention.ts';
import { tolerate } from '../../host/errors.ts';
import { exists, listFolder } from '../../host/files.ts';
import { paths } from '../../host/paths.ts';
import { listMounts } from '../../host/proc.ts';
import { mountHolding, resolveLinks } from '../mounts.ts';
import { deleteAll } from './files.ts';
import { SET_ASIDE } from './places.ts';
import type { Stage } from './stage.ts';

const USUAL_FOLDER = `${paths.state}/backups`;
const SET_ASIDE_DATA = /^before-(epoch|reset)-/;

export interface KeyPlaces {
  readonly backupFolder: string;
  readonly nodeName: string;
  readonly data: DataPlaces;
}

export function keyPlacesOf(config: Config, node: NodeRecord | undefined): KeyPlaces {
  const nodeName = node?.name ?? config.node.name ?? hostname().toLowerCase();
  return { backupFolder: config.backup.folder, nodeName, data: dataPlacesOf(config) };
}

/** A folder that lies elsewhere may be shared with other servers, whose backups are not this host's to delete. */
async function listOwnBackups({ backupFolder, nodeName }: KeyPlaces): Promise<string[]> {
  const [state, mounts] = await Promise.all([resolveLinks(paths.state), listMounts()]);
  const found: string[] = [];
  for (const folder of new Set(await Promise.all([USUAL_FOLDER, backupFolder].map(resolveLinks)))) {
    const isLocal =
      folder.startsWith(`${state}/`) && (await mountHolding(folder, mounts)) === (await mountHolding(state, mounts));
    const backups = (await listBackups(folder)).filter(({ server }) => isLocal || server === nodeName);
    found.push(...backups.map(({ name }) => join(folder, name)));
  }
  return found;
}

/** Data that stayed on etcd's own disk comes before the folder that links to it, and has that folder's name. */
async function listSetAside(): Promise<string[]> {
  const found: string[] = [];
  const root = await resolveLinks(SET_ASIDE);
  for (const name of (await listFolder(root)).filter((each) => SET_ASIDE_DATA.test(each))) {
    for (const entry of await listFolder(join(root, name))) {
      const target = await tolerate(readlink(join(root, name, entry)), 'EINVAL');
      if (target?.startsWith('/') && basename(target).startsWith(name) && (await exists(target))) {
        found.push(await resolveLinks(target));
      }
    }
    found.push(join(root, name));
  }
  return found;
}

/** A member that rejoins leaves its former data beside the new. */
async function listFormerMembers({ etcd, etcdLog }: DataPlaces): Promise<string[]> {
  const beside = async (path: string): Promise<string[]> => {
    const folder = await resolveLinks(dirname(path));
    const names = (await listFolder(folder)).filter((name) => name.startsWith(`${basename(path)}.set-aside-`));
    return names.map((name) => join(folder, name));
  };
  return (await Promise.all([join(etcd, 'member'), etcdLog].map(beside))).flat();
}

export async function listKeyHolders(places: KeyPlaces): Promise<string[]> {
  return (await Promise.all([listOwnBackups(places), listSetAside(), listFormerMembers(places.data)])).flat();
}

export function purgeStage(
  places: KeyPlaces,
): Pick<Stage, 'name' | 'title'> & { list(): Promise<string[]>; remove(): Promise<void> } {
  return {
    name: 'purge',
    title: "Delete for good, with the cluster's keys and data in them",
    list: () => listKeyHolders(places),
    remove: async () => deleteAll(await listKeyHolders(places), []),
  };
}
