import { open, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { BadInput } from '../../base/errors.ts';
import { listFolder, makeFolder, syncFolder } from '../../base/files.ts';
import { type Architecture, CATALOGUE, type StoreName } from '../../runtime/store/catalogue.ts';
import { COMPONENT_FILE, manifestFile } from '../../runtime/store/layout.ts';
import { sha256OfFile } from './checksum.ts';
import { imageNamesIn } from './image-archive.ts';
import type { Fetched } from './sources/source.ts';

export interface Staged extends Fetched {
  readonly component: StoreName;
  readonly folder: string;
  readonly architecture: Architecture;
}

const ELF_MACHINES: Readonly<Record<Architecture, number>> = { amd64: 62, arm64: 183 };

/** The programs and images in a component's folder, as relative paths. */
export async function componentFiles(folder: string): Promise<string[]> {
  const files: string[] = [];
  for (const kind of ['bin', 'lib', 'images']) {
    files.push(...(await listFolder(join(folder, kind))).map((name) => `${kind}/${name}`));
  }
  return files.filter((file) => COMPONENT_FILE.test(file));
}

/** Checks a fetched component and moves it into the store in one step, so that the store never holds half of one. */
export async function seal(staged: Staged, store: string): Promise<void> {
  const { component, version, origin, folder, architecture } = staged;
  const what = `${component} ${version} from ${origin}`;
  const present = await componentFiles(folder);
  const { programs } = CATALOGUE[component];
  const required = programs.length > 0 ? programs.map((name) => `bin/${name}`) : [`images/${component}.tar`];
  const absent = [...new Set([...required, ...Object.keys(staged.checksums ?? {})])].filter(
    (file) => !present.includes(file),
  );
  if (absent.length > 0) {
    throw new BadInput(`${what} lacks ${absent.join(', ')}`);
  }
  const files: Record<string, string> = {};
  for (const file of present) {
    files[file] = await sha256OfFile(join(folder, file));
    if (staged.checksums && staged.checksums[file] !== files[file]) {
      throw new BadInput(`${file} of ${what} does not match its recorded checksum`, { fix: 'Copy it again.' });
    }
    await settle(join(folder, file), architecture, `${file} of ${what}`);
  }
  const [image] = programs.length > 0 ? [] : await imageNamesIn(join(folder, `images/${component}.tar`));
  if (programs.length === 0 && image === undefined) {
    throw new BadInput(`images/${component}.tar of ${what} holds no named image`);
  }
  for (const kind of new Set(present.map(dirname))) {
    await syncFolder(join(folder, kind));
  }
  await manifestFile(folder).write({ architecture, origin, files, image });
  const destination = join(store, component, version);
  await makeFolder(dirname(destination));
  await rename(folder, destination);
  await syncFolder(dirname(destination));
}

async function settle(path: string, architecture: Architecture, what: string): Promise<void> {
  const file = await open(path, 'r');
  try {
    const { buffer: header } = await file.read(Buffer.alloc(20), 0, 20, 0);
    if (header.toString('latin1', 0, 4) === '\x7fELF' && header.readUInt16LE(18) !== ELF_MACHINES[architecture]) {
      throw new BadInput(`${what} is not built for ${architecture}`);
    }
    await file.chmod(path.endsWith('.tar') ? 0o644 : 0o755);
    await file.sync();
  } finally {
    await file.close();
  }
}
