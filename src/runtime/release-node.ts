// The Node that a release runs on. Its bin/node is a link, so that one rename changes it.
import { copyFile, link, readFile, realpath, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { runCommand, tryCommand } from '../base/command.ts';
import { Failure, messageOf, succeeds, tolerate } from '../base/errors.ts';
import { isWithin, linkDurably, makeFolder, writeDurably } from '../base/files.ts';
import { paths } from '../model/paths.ts';
import { type Found, findPinnedNode } from './store/installed.ts';
import { MANIFEST_NAME, manifestFile } from './store/layout.ts';

/** Gives a new release the pinned Node if a store has it and it runs here, and otherwise the one that is running. */
export async function placeNode(release: string): Promise<void> {
  const path = join(release, 'bin/node');
  const pinned = await findPinnedNode().catch(() => undefined);
  if (pinned && (await succeeds(keepNode(release, pinned).then((target) => linkDurably(path, target))))) {
    return;
  }
  const node = await realpath(process.execPath);
  if (/^\/usr\/(local\/)?bin\//.test(node)) {
    await linkDurably(path, node);
    return;
  }
  // One that came from a store may have libraries beside it.
  const folder = dirname(dirname(node));
  const manifest = await manifestFile(folder).read();
  if (manifest) {
    await linkDurably(path, await keepNode(release, { folder, manifest, version: process.versions.node }));
    return;
  }
  await writeDurably(path, await readFile(node), 0o755);
  const { code, stderr } = await tryCommand([path, '--version']);
  if (code !== 0) {
    throw new Failure(`a copy of ${node} does not run on its own: ${stderr.trim()}`, {
      fix: "Use the distribution's Node, the one from nodejs.org, or holdfast's self-contained tarball.",
    });
  }
}

/**
 * Makes a Node outlast the node's store, which a reset or an upgrade empties, and gives what the release's bin/node
 * must link to. Throws if it does not run on this host.
 */
export async function keepNode(release: string, node: Found & { readonly version: string }): Promise<string> {
  const { folder, manifest, version } = node;
  const program = join(folder, 'bin/node');
  const said = await runCommand([program, '--version']).catch(messageOf);
  if (said.trim() !== `v${version}`) {
    throw new Failure(`${program} does not run as Node ${version} on this host: ${said.trim().slice(0, 300)}`);
  }
  // Holdfast removes nothing from the shared store, which may be on another file system.
  if (isWithin(folder, paths.sharedStore)) {
    return program;
  }
  const kept = join(release, 'node', version);
  const files = [...Object.keys(manifest.files), MANIFEST_NAME].map((file) => [join(folder, file), join(kept, file)]);
  for (const [from = '', to = ''] of files) {
    await makeFolder(dirname(to));
    await rm(to, { force: true });
    if (!(await succeeds(link(from, to)))) {
      await copyFile(from, to);
    }
  }
  await runCommand(['sync', '--', ...new Set(files.flatMap(([, to = '']) => [to, dirname(to)]))]);
  return join('../node', version, 'bin/node');
}

/** The version of the stored Node that the units run. For any other Node it is no version. */
export async function activeNodeVersion(): Promise<string | undefined> {
  const program = await tolerate(realpath(join(paths.releases, 'current/bin/node')), 'ENOENT', 'EACCES');
  return program && basename(dirname(dirname(program)));
}
