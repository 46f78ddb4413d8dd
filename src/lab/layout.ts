import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { BadInput, Failure } from '../base/errors.ts';

/** Where the lab's `shared` folder appears, read-only, in every node. */
export const SHARED_IN_NODE = '/opt/holdfast-lab';

const LONGEST_SOCKET_PATH = 107;

/** The folder that holds every lab. */
export function labsHome(): string {
  return resolve(process.env.HOLDFAST_LAB_HOME || '/var/lib/holdfast-lab');
}

/** The programs that all labs share. They outlive `lab down`, so that the next lab starts at once. */
export function sharedStore(): string {
  return join(labsHome(), '.cache', 'store');
}

export function isLabName(name: string): boolean {
  return /^[a-z0-9][a-z0-9-]{0,31}$/.test(name);
}

/** The files of one lab. */
export interface Lab {
  readonly name: string;
  readonly folder: string;
  readonly plan: string;
  readonly cgroups: string;
  readonly socket: string;
  readonly log: string;
  readonly kubeconfig: string;
  readonly shared: string;
  readonly nodes: string;
}

export function labNamed(name: string = process.env.HOLDFAST_LAB || 'default'): Lab {
  if (!isLabName(name)) {
    throw new BadInput(`"${name}" cannot name a lab`, { fix: 'Use up to 32 lower-case letters, digits and dashes.' });
  }
  const folder = join(labsHome(), name);
  const socket = join(folder, 'hub.sock');
  // Overlayfs splits its options at commas and colons.
  if (/[,:\\\n"]/.test(folder) || Buffer.byteLength(socket) > LONGEST_SOCKET_PATH) {
    throw new BadInput(`a lab cannot live in ${folder}`, {
      fix: 'Set HOLDFAST_LAB_HOME to a short path with no comma, colon, quote or backslash.',
    });
  }
  return {
    name,
    folder,
    socket,
    plan: join(folder, 'lab.json'),
    cgroups: join(folder, 'cgroups.json'),
    log: join(folder, 'hub.log'),
    kubeconfig: join(folder, 'kubeconfig'),
    shared: join(folder, 'shared'),
    nodes: join(folder, 'nodes'),
  };
}

/** The folder with the running package's bin and dist. */
export function packageRoot(): string {
  for (let folder = dirname(fileURLToPath(import.meta.url)); folder !== '/'; folder = dirname(folder)) {
    if (existsSync(join(folder, 'bin/holdfast'))) {
      return folder;
    }
  }
  throw new Failure('cannot find the folder that holdfast is installed in', { fix: 'Install holdfast again.' });
}
