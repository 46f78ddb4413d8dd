// Backups and data that was set aside hold a cluster's keys, and outlast a reset unless it is told to purge.
import { readlink } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { tolerate } from '../../base/errors.ts';
import { exists, isWithin, listFolder } from '../../base/files.ts';
import { mountHolding, resolveLinks } from '../../base/mounts.ts';
import { listMounts } from '../../base/proc.ts';
import type { Config } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';
import { type DataPlaces, dataPlacesOf } from '../../model/places.ts';
import type { NodeRecord } from '../../runtime/state.ts';
import { listBackups } from '../backups/retention.ts';
import { SET_ASIDE } from '../backups/set-aside.ts';
import { deleteAll } from './files.ts';
import type { Stage } from './scope.ts';

const USUAL_FOLDER = `${paths.state}/backups`;
const SET_ASIDE_DATA = /^before-(epoch|reset)-/;

export interface KeyPlaces {
  readonly backupFolder: string;
  readonly nodeName: string;
  /** Undefined on a host that is no node any more. */
  readonly clusterId: string | undefined;
  readonly data: DataPlaces;
}

export function keyPlacesOf(config: Config, node: NodeRecord | undefined, clusterId: string | undefined): KeyPlaces {
  const nodeName = node?.name ?? config.node.name ?? hostname().toLowerCase();
  return { backupFolder: config.backup.folder, nodeName, clusterId, data: dataPlacesOf(config) };
}

/** In a folder that lies elsewhere, and may be shared, another cluster may have a server of this name. */
async function listHostsBackups(places: KeyPlaces): Promise<{ path: string; isOurs: boolean }[]> {
  const [state, mounts] = await Promise.all([resolveLinks(paths.state), listMounts()]);
  const found = [];
  for (const folder of new Set(await Promise.all([USUAL_FOLDER, places.backupFolder].map(resolveLinks)))) {
    const isLocal =
      isWithin(folder, state) && (await mountHolding(folder, mounts)) === (await mountHolding(state, mounts));
    for (const { name, server, clusterId } of await listBackups(folder)) {
      if (isLocal || server === places.nodeName) {
        found.push({
          path: join(folder, name),
          isOurs: isLocal || (clusterId !== undefined && clusterId === places.clusterId),
        });
      }
    }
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

/** `which` leaves out, or keeps, the backups that are not known to be this host's. */
export async function listKeyHolders(places: KeyPlaces, which: 'ours' | 'all'): Promise<string[]> {
  const backups = (await listHostsBackups(places)).filter(({ isOurs }) => isOurs || which === 'all');
  return [...backups.map(({ path }) => path), ...(await listSetAside()), ...(await listFormerMembers(places.data))];
}

export function purgeStage(
  places: KeyPlaces,
): Pick<Stage, 'name' | 'title'> & { list(): Promise<string[]>; remove(): Promise<void> } {
  return {
    name: 'purge',
    title: "Delete for good, with the cluster's keys and data in them",
    list: () => listKeyHolders(places, 'ours'),
    remove: async () => deleteAll(await listKeyHolders(places, 'ours'), []),
  };
}
