import { constants, copyFile, rename, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { BadInput, tolerate } from '../../../base/errors.ts';
import type { StoreName } from '../../../runtime/store/catalogue.ts';
import { defaultsFile, manifestFile, versionsIn } from '../../../runtime/store/layout.ts';
import { newestMatching } from '../../../runtime/store/versions.ts';
import { unpackBundle } from '../bundle.ts';
import { componentFiles } from '../seal.ts';
import type { Source, SourceContext } from './source.ts';

/** A folder laid out as a store, or an air-gap bundle. */
export function folderSource(path: string, context: SourceContext): Source<StoreName> {
  let opened: Promise<string> | undefined;
  return async (component, wanted, folder) => {
    opened ??= open(path, context);
    const root = await opened;
    const offered = await versionsIn(root, component);
    const defaults: Partial<Record<StoreName, string>> = (await defaultsFile(root).read()) ?? {};
    const version = newestMatching(offered, wanted ?? defaults[component]);
    if (version === undefined) {
      const others = offered.length > 0 ? `, only ${offered.join(' and ')}` : '';
      throw new BadInput(`${path} has no ${[component, wanted].join(' ').trim()}${others}`, {
        fix: `It must hold ${component}/VERSION/. "holdfast components bundle" makes a complete one.`,
      });
    }
    const from = join(root, component, version);
    const manifest = await manifestFile(from).read();
    if (manifest && manifest.architecture !== context.architecture) {
      throw new BadInput(`${path} is for ${manifest.architecture}, not ${context.architecture}`, {
        fix: `Make it again with "holdfast components bundle --arch ${context.architecture}".`,
      });
    }
    for (const file of await componentFiles(from)) {
      if (root === path) {
        await copyFile(join(from, file), join(folder, file), constants.COPYFILE_FICLONE);
      } else {
        await rename(join(from, file), join(folder, file));
      }
    }
    return { version, origin: path, checksums: manifest?.files };
  };
}

async function open(path: string, { scratch, progress }: SourceContext): Promise<string> {
  const found = await tolerate(stat(path), 'ENOENT', 'ENOTDIR');
  if (!found) {
    throw new BadInput(`cannot read components from ${path}: there is no such file or folder`);
  }
  if (found.isDirectory()) {
    return path;
  }
  progress.detail(`unpacking ${path}`);
  const root = join(scratch, 'bundle');
  await unpackBundle(path, root);
  return root;
}
