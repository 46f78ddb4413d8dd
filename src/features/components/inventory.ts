import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { tolerate } from '../../base/errors.ts';
import { STORE_NAMES, type StoreName } from '../../runtime/store/catalogue.ts';
import { manifestFile, versionsIn } from '../../runtime/store/layout.ts';
import { compareVersions } from '../../runtime/store/versions.ts';
import { sha256OfFile } from './checksum.ts';

export interface StoreEntry {
  readonly component: StoreName;
  readonly version: string;
  readonly origin: string;
  readonly folder: string;
  readonly bytes: number;
  /** Files that are missing or, when checksums were compared, changed. */
  readonly damaged: readonly string[];
}

export async function listStores(stores: readonly string[], compareChecksums: boolean): Promise<StoreEntry[]> {
  const entries: StoreEntry[] = [];
  for (const component of STORE_NAMES) {
    for (const store of stores) {
      for (const version of (await versionsIn(store, component)).sort(compareVersions)) {
        const folder = join(store, component, version);
        entries.push({ component, version, folder, ...(await inspectComponent(folder, compareChecksums)) });
      }
    }
  }
  return entries;
}

export async function inspectComponent(
  folder: string,
  compareChecksums: boolean,
): Promise<Pick<StoreEntry, 'origin' | 'bytes' | 'damaged'>> {
  const manifest = await manifestFile(folder).read();
  const damaged = manifest ? [] : ['component.json'];
  let bytes = 0;
  for (const [file, sha256] of Object.entries(manifest?.files ?? {})) {
    const found = await tolerate(stat(join(folder, file)), 'ENOENT');
    bytes += found?.size ?? 0;
    if (!found || (compareChecksums && (await sha256OfFile(join(folder, file))) !== sha256)) {
      damaged.push(file);
    }
  }
  return { origin: manifest?.origin ?? 'unknown', bytes, damaged };
}
