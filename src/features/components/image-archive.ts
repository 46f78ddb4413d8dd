import { createHash } from 'node:crypto';
import { chmod, cp, mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import * as z from 'zod';
import { BadInput, messageOf } from '../../base/errors.ts';
import { listFolder } from '../../base/files.ts';
import { MiB } from '../../base/input.ts';
import { type Architecture, traefikImage } from '../../runtime/store/catalogue.ts';
import { sha256OfFile } from './checksum.ts';

const dockerManifest = z.array(z.object({ RepoTags: z.array(z.string()).nullish() }));
const ociIndex = z.object({
  manifests: z.array(z.object({ annotations: z.record(z.string(), z.string()).optional() })),
});

/** The names of the images in a tar made by "docker save" or "ctr images export". */
export async function imageNamesIn(path: string): Promise<string[]> {
  const { list } = await import('tar');
  const documents = new Map<string, Buffer[]>();
  try {
    await list({
      file: path,
      strict: true,
      maxReadSize: MiB,
      onReadEntry(entry) {
        const name = entry.path.replace(/^\.\//, '');
        if ((name === 'manifest.json' || name === 'index.json') && entry.size < MiB) {
          const chunks: Buffer[] = [];
          documents.set(name, chunks);
          entry.on('data', (chunk) => chunks.push(chunk));
        }
      },
    });
    const parsed = (name: string): unknown => JSON.parse(Buffer.concat(documents.get(name) ?? []).toString());
    if (documents.has('manifest.json')) {
      return dockerManifest.parse(parsed('manifest.json')).flatMap((image) => image.RepoTags ?? []);
    }
    if (!documents.has('index.json')) {
      throw new Error('it has neither manifest.json nor index.json');
    }
    const { manifests } = ociIndex.parse(parsed('index.json'));
    return manifests.flatMap((image) => image.annotations?.['io.containerd.image.name'] ?? []);
  } catch (cause) {
    throw new BadInput(`${path} is not an image archive: ${messageOf(cause)}`, { cause });
  }
}

export interface ImageParts {
  /** Holds the config and the layers, and is removed afterwards. */
  readonly folder: string;
  readonly name: string;
  readonly config: string;
  readonly layers: readonly string[];
}

/** Packs an image as "docker save" does, which every supported containerd imports. */
export async function packImage({ folder, name, config, layers }: ImageParts, destination: string): Promise<void> {
  await writeFile(
    join(folder, 'manifest.json'),
    JSON.stringify([{ Config: config, RepoTags: [name], Layers: layers }]),
  );
  await packFolder(folder, destination);
  await rm(folder, { recursive: true });
}

export interface ImageRecipe {
  readonly name: string;
  readonly architecture: Architecture;
  /** The image's whole file system. */
  readonly root: string;
  readonly run: { readonly Entrypoint?: string[]; readonly Cmd?: string[]; readonly User?: string };
}

/** Makes an image of one layer from a folder. */
export async function buildImage({ name, architecture, root, run }: ImageRecipe, destination: string): Promise<void> {
  const folder = `${root}.image`;
  await mkdir(folder);
  await packFolder(root, join(folder, 'layer.tar'));
  const config = JSON.stringify({
    architecture,
    os: 'linux',
    config: { Env: ['PATH=/usr/sbin:/usr/bin:/sbin:/bin'], ...run },
    rootfs: { type: 'layers', diff_ids: [`sha256:${await sha256OfFile(join(folder, 'layer.tar'))}`] },
  });
  const configName = `${createHash('sha256').update(config).digest('hex')}.json`;
  await writeFile(join(folder, configName), config);
  await packImage({ folder, name, config: configName, layers: ['layer.tar'] }, destination);
}

/** Takes the program away into an image, with the public authorities that it needs to call out. */
export async function buildTraefikImage(
  program: string,
  version: string,
  { scratch, architecture }: { readonly scratch: string; readonly architecture: Architecture },
  destination: string,
  hostFiles: readonly string[] = [],
): Promise<void> {
  const root = join(scratch, 'traefik-root');
  await mkdir(join(root, 'etc/ssl'), { recursive: true });
  await writeFile(join(root, 'etc/ssl/cert.pem'), `${rootCertificates.join('\n')}\n`);
  await rename(program, join(root, 'traefik'));
  for (const path of hostFiles) {
    await cp(path, join(root, path), { dereference: true });
  }
  // It does not run as root, and the caller's umask may be strict.
  await Promise.all((await readdir(root, { recursive: true })).map((path) => chmod(join(root, path), 0o755)));
  const run = { Entrypoint: ['/traefik'], User: '65532:65532' };
  await buildImage({ name: traefikImage(version), architecture, root, run }, destination);
}

async function packFolder(folder: string, file: string): Promise<void> {
  const { create } = await import('tar');
  await create(
    {
      file,
      cwd: folder,
      portable: true,
      noMtime: true,
      strict: true,
      onWriteEntry(entry) {
        // Portable mode takes away the write bits that an image's /tmp needs.
        if (entry.path === 'tmp' || entry.path === 'tmp/') {
          entry.portable = false;
        }
      },
    },
    await listFolder(folder),
  );
}
