import { rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { exists, isWithin, syncFolder } from '../../../base/files.ts';
import type { EtcdPlaces } from './inspect.ts';

function foldersOf({ etcd, etcdLog }: EtcdPlaces): string[] {
  const member = `${etcd}/member`;
  return isWithin(etcdLog, member) ? [member] : [member, etcdLog];
}

async function renameAll(places: EtcdPlaces, suffix: string, replace: boolean): Promise<string[]> {
  const moved: string[] = [];
  for (const folder of foldersOf(places)) {
    const aside = `${folder}.${suffix}`;
    if (await exists(folder)) {
      if (replace) {
        await rm(aside, { recursive: true, force: true });
      }
      await rename(folder, aside);
      await syncFolder(dirname(folder));
      moved.push(aside);
    }
  }
  return moved;
}

/** Renames a stopped etcd's data, on its own disk and to a name that nothing had. Gives the new paths. */
export function setDataAside(places: EtcdPlaces): Promise<string[]> {
  return renameAll(places, `set-aside-${new Date().toISOString().replace(/\W/g, '')}`, false);
}

/** A learner has only what the voters have, and may be dropped again and again. So only its latest copy is kept. */
export function setLearnersCopyAside(places: EtcdPlaces): Promise<string[]> {
  return renameAll(places, 'learner-copy', true);
}
