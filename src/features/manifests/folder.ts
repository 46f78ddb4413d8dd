import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { tolerate } from '../../base/errors.ts';
import { listFolder } from '../../base/files.ts';
import { MiB } from '../../base/input.ts';
import { paths } from '../../model/paths.ts';

export const MANIFESTS_FOLDER: string = `${paths.state}/manifests`;
export const DEEPEST = 4;
export const FILE_LIMIT: number = 8 * MiB;

export interface ManifestFile {
  /** Relative to the folder. */
  readonly name: string;
  readonly size: number;
  readonly changedAt: number;
  /** A link to nothing, as when its target's disk is not mounted. */
  readonly dangling: boolean;
  /** A folder below the deepest that is read. */
  readonly tooDeep?: boolean;
}

/** The manifests in name order, without hidden files such as editors' and Git's. */
export async function listManifests(folder: string, below: readonly string[] = []): Promise<ManifestFile[]> {
  const files: ManifestFile[] = [];
  for (const entry of await listFolder(join(folder, ...below))) {
    if (entry.startsWith('.')) {
      continue;
    }
    const name = join(...below, entry);
    const found = await tolerate(stat(join(folder, name)), 'ENOENT', 'ELOOP');
    if (!found) {
      files.push({ name, size: 0, changedAt: 0, dangling: true });
    } else if (found.isDirectory() && below.length < DEEPEST) {
      files.push(...(await listManifests(folder, [...below, entry])));
    } else if (found.isDirectory()) {
      files.push({ name, size: 0, changedAt: 0, dangling: false, tooDeep: true });
    } else if (found.isFile() && /\.(ya?ml|json)$/i.test(entry)) {
      files.push({ name, size: found.size, changedAt: found.mtimeMs, dangling: false });
    }
  }
  return files;
}
