import { createReadStream } from 'node:fs';
import { mkdir, open, rename, symlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { BadInput, codeOf, Failure, messageOf } from '../../base/errors.ts';
import { headOf, tarStartsWith } from '../../base/file-head.ts';
import { exists, syncFolder } from '../../base/files.ts';
import { MiB } from '../../base/input.ts';
import { withScratchFolder } from '../../base/scratch.ts';
import { type ExtraName, VERSION_PATTERN, type Versions, versionsSchema } from '../../model/config/components.ts';
import { STORE_NAMES } from '../../runtime/store/catalogue.ts';
import { findComponent, findPinnedNode } from '../../runtime/store/installed.ts';
import { COMPONENT_FILE, defaultsFile, MANIFEST_NAME } from '../../runtime/store/layout.ts';
import { unpackTar } from './unpack.ts';

const ENTRY_LIMIT = 2048 * MiB;

/** Writes one version of every component as a gzipped tar that is laid out like a store. */
export async function writeBundle(
  versions: Versions & Partial<Record<ExtraName, string>>,
  stores: readonly string[],
  output: string,
): Promise<void> {
  const { create } = await import('tar');
  await withScratchFolder(join(dirname(output), `.${basename(output)}.`), async (cwd) => {
    await defaultsFile(cwd).write(versionsSchema.parse(versions));
    const entries = ['defaults.json'];
    const node = await findPinnedNode(stores);
    for (const component of STORE_NAMES) {
      const version = component === 'node' ? node?.version : versions[component];
      if (version === undefined) {
        continue;
      }
      const found = await findComponent(component, version, stores);
      if (!found) {
        throw new Failure(`${component} ${version} is not in the store`);
      }
      await mkdir(join(cwd, component));
      await symlink(found.folder, join(cwd, component, version));
      const files = [MANIFEST_NAME, ...Object.keys(found.manifest.files)];
      entries.push(...files.map((file) => join(component, version, file)));
    }
    const file = join(cwd, 'bundle');
    await create({ file, cwd, gzip: { level: 3 }, portable: true, strict: true }, entries);
    const written = await open(file, 'r');
    await written.sync().finally(() => written.close());
    await rename(file, output);
    await syncFolder(dirname(output));
  });
}

export async function isBundle(path: string): Promise<boolean> {
  return tarStartsWith(await headOf(path), 'defaults.json\0');
}

function isWanted(path: string, size: number): boolean {
  const wanted = belongsInBundle(path.replace(/^\.\//, ''));
  if (wanted && size > ENTRY_LIMIT) {
    throw new Failure(`${path} is larger than the limit of ${ENTRY_LIMIT / MiB} MiB`);
  }
  return wanted;
}

function belongsInBundle(path: string): boolean {
  const [component, version = '', ...rest] = path.split('/');
  const file = rest.join('/');
  const known = STORE_NAMES.some((name) => name === component) && VERSION_PATTERN.test(version);
  return path === 'defaults.json' || (known && (file === MANIFEST_NAME || COMPONENT_FILE.test(file)));
}

/** Unpacks the plain files that a store can hold, and nothing else. */
export async function unpackBundle(file: string, cwd: string): Promise<void> {
  const fix = 'Copy it again, or make a new one with "holdfast components bundle".';
  await mkdir(cwd);
  try {
    await unpackTar(createReadStream(file), cwd, isWanted);
  } catch (cause) {
    if (codeOf(cause) === 'ENOSPC') {
      throw cause;
    }
    throw new BadInput(`${file} is damaged or is not a bundle: ${messageOf(cause)}`, { cause, fix });
  }
  if (!(await exists(join(cwd, 'kubernetes')))) {
    throw new BadInput(`${file} is not a bundle of components`, { fix });
  }
}
