import { createReadStream } from 'node:fs';
import { copyFile, rename } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { runCommand } from '../../../base/command.ts';
import { BadInput, Failure, tolerate } from '../../../base/errors.ts';
import type { ComponentSettings } from '../../../model/config/components.ts';
import { hostArchitecture } from '../../../runtime/store/catalogue.ts';
import { PINNED_NODE } from '../../../runtime/store/installed.ts';
import { checksumFor } from '../checksum.ts';
import { unpackTar } from '../unpack.ts';
import { createEnvironment } from './conda.ts';
import { downloadBytes, downloadFile } from './download.ts';
import { folderSource } from './folder.ts';
import type { Fetched, SourceContext } from './source.ts';

/** Puts the pinned Node in the folder's bin, and what it needs beside it in lib. */
export function fetchNode(settings: ComponentSettings, folder: string, context: SourceContext): Promise<Fetched> {
  if (settings.path !== undefined) {
    const source = folderSource(settings.path, context);
    return source('node', PINNED_NODE.official, folder).catch((error: unknown) =>
      source('node', PINNED_NODE.conda, folder).catch(() => Promise.reject(error)),
    );
  }
  return settings.source === 'conda' ? fromConda(folder, context) : fromNodejsOrg(settings.mirror, folder, context);
}

async function fromNodejsOrg(mirror: string | undefined, folder: string, context: SourceContext): Promise<Fetched> {
  const version = PINNED_NODE.official;
  const release = `${mirror?.replace(/\/+$/, '') ?? 'https:/'}/nodejs.org/dist/v${version}`;
  const name = `node-v${version}-linux-${context.architecture === 'amd64' ? 'x64' : 'arm64'}`;
  const list = await downloadBytes(`${release}/SHASUMS256.txt`, context);
  const sha256 = checksumFor(list.toString(), `${name}.tar.gz`);
  if (sha256 === undefined) {
    throw new Failure(`nodejs.org/dist/v${version}/SHASUMS256.txt has no checksum for ${name}.tar.gz`, {
      fix: 'Check that no proxy answers in its place.',
    });
  }
  const archive = join(context.scratch, `${name}.tar.gz`);
  await downloadFile(`${release}/${name}.tar.gz`, archive, sha256, context);
  const places = new Map([
    [`${name}/bin/node`, 'bin/node'],
    [`${name}/LICENSE`, 'lib/LICENSE'],
  ]);
  await unpackTar(createReadStream(archive), context.scratch, (path) => places.has(path));
  for (const [path, place] of places) {
    await tolerate(rename(join(context.scratch, path), join(folder, place)), 'ENOENT');
  }
  const by = mirror === undefined ? '' : `, by ${new URL(mirror).host}`;
  return { version, origin: `the official release${by}` };
}

/** conda-forge's Node is a stub that finds libnode, OpenSSL, ICU and the rest in ../lib. */
async function fromConda(folder: string, context: SourceContext): Promise<Fetched> {
  const { architecture } = context;
  if (architecture !== hostArchitecture()) {
    throw new BadInput(`the conda source can fetch only for this machine's architecture, not ${architecture}`);
  }
  const { version, root, origin } = await createEnvironment(['nodejs'], PINNED_NODE.conda, context, {
    withDependencies: true,
  });
  const needed = await runCommand(['ldd', join(root, 'bin/node')]);
  for (const [, library = ''] of needed.matchAll(/=> (.*\/conda-nodejs\/.*) \(0x/g)) {
    await copyFile(library, join(folder, 'lib', basename(library)));
  }
  await copyFile(join(root, 'bin/node'), join(folder, 'bin/node'));
  return { version, origin };
}
