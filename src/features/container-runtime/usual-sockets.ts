// containerd listens in holdfast's own folder, and the usual paths are hard links to its sockets. A symbolic link
// would lead nowhere in a pod that mounts only the usual folder. Another containerd that starts replaces the link, as
// it would a dead socket, and holdfast's own clients never notice.

import { lstatSync } from 'node:fs';
import { link, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { findProgram } from '../../base/command.ts';
import { tolerate } from '../../base/errors.ts';
import { exists, makeFolder } from '../../base/files.ts';
import { paths } from '../../model/paths.ts';
import type { Traces } from '../../runtime/feature.ts';

export interface Socket {
  readonly own: string;
  readonly usual: string;
}

export const NRI_SOCKET: string = `${paths.containerdState}/nri.sock`;

export const SOCKETS: readonly Socket[] = [
  { own: paths.containerdSocket, usual: '/run/containerd/containerd.sock' },
  { own: NRI_SOCKET, usual: '/run/nri/nri.sock' },
];

/** A third name for the socket. By it the link is still known as ours once containerd has made itself a new socket. */
function witnessOf({ own }: Socket): string {
  return `${own}.linked`;
}

function inodeOf(path: string): string | undefined {
  const found = lstatSync(path, { bigint: true, throwIfNoEntry: false });
  return found && `${found.dev}:${found.ino}`;
}

function isOurs(socket: Socket): boolean {
  const usual = inodeOf(socket.usual);
  return usual !== undefined && usual === inodeOf(witnessOf(socket));
}

/**
 * dockerd adopts whatever containerd it finds at the usual path. And while the host's own restarts, its clients must
 * find nothing there rather than the cluster's.
 */
export async function hostHasRuntime(): Promise<boolean> {
  const isEnabled = await exists(`${paths.units}/multi-user.target.wants/containerd.service`);
  return isEnabled || (await findProgram('dockerd')) !== undefined;
}

export async function withdraw(socket: Socket): Promise<void> {
  if (isOurs(socket)) {
    await rm(socket.usual, { force: true });
  }
}

/** Whatever else is at the usual path stays. */
export async function offer(socket: Socket): Promise<void> {
  const [own, usual] = [inodeOf(socket.own), inodeOf(socket.usual)];
  if (own === undefined || own === usual || (usual !== undefined && !isOurs(socket))) {
    return;
  }
  await withdraw(socket);
  await rm(witnessOf(socket), { force: true });
  await makeFolder(dirname(socket.usual), 0o711);
  // containerd may end meanwhile, and another may start. A folder that is a mount of its own can hold no such link.
  await tolerate(link(socket.own, witnessOf(socket)), 'ENOENT');
  await tolerate(link(witnessOf(socket), socket.usual), 'ENOENT', 'EEXIST', 'EXDEV');
}

export function traces(): Traces {
  return {
    name: 'runtime-sockets',
    title: "Remove the links to containerd's sockets",
    list: async () => SOCKETS.filter(isOurs).map(({ usual }) => usual),
    async remove() {
      await Promise.all(SOCKETS.map(withdraw));
    },
  };
}
