import { cp, mkdir, rename, rm, symlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { runCommand } from '../../src/base/command.ts';
import { exists } from '../../src/base/files.ts';
import { withLock } from '../../src/base/lock.ts';
import { MINUTE } from '../../src/base/time.ts';
import { buildImage } from '../../src/features/components/image-archive.ts';
import { labsHome } from '../../src/lab/layout.ts';
import { hostArchitecture } from '../../src/runtime/store/catalogue.ts';
import type { Installed } from '../../src/runtime/store/installed.ts';

export const IMAGE_REPOSITORY = 'holdfast.local';

/** Builds the image that kubeadm expects for a program from the store's binary, once, and gives the tar's path. */
export async function programImage(installed: Installed, program: string): Promise<string> {
  // Nodes are staged side by side, and want the same images.
  const turn = { what: `another build of ${program}'s image`, wait: 5 * MINUTE };
  return withLock(join(labsHome(), `.cache/kubeadm-${program}.lock`), turn, () => buildIfMissing(installed, program));
}

async function buildIfMissing(installed: Installed, program: string): Promise<string> {
  const tag = program === 'etcd' ? installed.versions.etcd : `v${installed.versions.kubernetes}`;
  const folder = join(labsHome(), '.cache/kubeadm');
  const tar = join(folder, `${program}-${tag}.tar`);
  if (await exists(tar)) {
    return tar;
  }
  const scratch = join(folder, `building-${program}`);
  const root = join(scratch, 'root');
  await rm(scratch, { recursive: true, force: true });
  await mkdir(join(root, 'usr/bin'), { recursive: true });
  await mkdir(join(root, 'usr/local'));
  await symlink('../bin', join(root, 'usr/local/bin'));
  // kube-proxy drives nft. The others need only the loader, which ldd lists for any dynamic program.
  const helper = program === 'kube-proxy' ? '/usr/sbin/nft' : '/usr/bin/true';
  for (const library of (await runCommand(['ldd', helper])).match(/\/\S+/g) ?? []) {
    await mkdir(join(root, dirname(library)), { recursive: true });
    await cp(library, join(root, library), { dereference: true });
  }
  for (const binary of [helper, installed.binary(program)]) {
    await cp(binary, join(root, 'usr/bin', basename(binary)), { dereference: true });
  }
  const name = `${IMAGE_REPOSITORY}/${program}:${tag}`;
  await buildImage({ name, architecture: hostArchitecture(), root, run: {} }, join(scratch, 'image.tar'));
  await rename(join(scratch, 'image.tar'), tar);
  await rm(scratch, { recursive: true });
  return tar;
}
