// What init and join have in common before a node exists.

import { hostname } from 'node:os';
import * as z from 'zod';
import { canBeNodeAddress, detectAddress, hasAddress } from '../../base/addresses.ts';
import { Failure } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { readBootId } from '../../base/proc.ts';
import type { Progress } from '../../base/progress.ts';
import type { ComponentSettings, Versions } from '../../model/config/components.ts';
import type { ClusterSettings, Config } from '../../model/config/schema.ts';
import { nodeName } from '../../model/config/values.ts';
import { readRunning } from '../../runtime/config/in-force.ts';
import { requireSafeChange } from '../../runtime/config/safe-change.ts';
import { journalFile, Operation, RESET_JOURNAL_PATH } from '../../runtime/journal.ts';
import type { Role } from '../../runtime/state.ts';
import { type GivenConfig, readGivenConfig } from '../config/given.ts';

export interface SetupOptions {
  /** A config file to use, and to keep as the host's own. */
  readonly config?: string | undefined;
  /** Preflight checks to waive. */
  readonly ignore?: readonly string[] | undefined;
  readonly progress: Progress;
}

/** Reads the config for init and join, and refuses what holdfast cannot honour, or what would leave this node's data behind. */
export async function readSafeConfig(options: SetupOptions): Promise<GivenConfig> {
  const given = await readGivenConfig(options);
  await requireSafeChange(given.config, given.sources ?? [], (await readRunning())?.config);
  return given;
}

type Intent = { readonly command: 'init' | 'join' };
const journal = journalFile<Intent>('setup', z.object({ command: z.enum(['init', 'join']) }));

/** The init or join that was cut short, if any. A reset that was cut short must be finished first. */
export async function unfinishedSetup(): Promise<Operation<Intent> | undefined> {
  if (await exists(RESET_JOURNAL_PATH)) {
    throw new Failure('a reset of this host was cut short', { fix: 'Run "holdfast reset" to finish it.' });
  }
  return Operation.resume(journal, await readBootId());
}

export async function beginSetup(command: Intent['command']): Promise<Operation<Intent>> {
  return Operation.begin(journal, await readBootId(), { command });
}

export function chooseName(config: Config): string {
  const name = config.node.name ?? hostname().trim().toLowerCase();
  const { error } = nodeName.safeParse(name);
  if (error) {
    throw new Failure(`the host name "${name}" cannot be a node's name: it ${error.issues[0]?.message}`, {
      fix: 'Set node.name in the config, or change the host name.',
    });
  }
  return name;
}

export async function chooseAddress(config: Config, cluster: ClusterSettings, peers?: string[]): Promise<string> {
  const { address } = config.node;
  if (address === undefined) {
    return detectAddress(cluster, peers);
  }
  if (!canBeNodeAddress(address, cluster) || !(await hasAddress(address))) {
    throw new Failure(`node.address is ${address}, which is not an address at which others can reach this host`, {
      fix: 'Give one from "ip address", outside loopback and the pod and service ranges, or leave it out.',
    });
  }
  return address;
}

export async function fetchPrograms(
  config: Config,
  wanted: { readonly role: Role; readonly versions?: ComponentSettings['versions'] },
  progress: Progress,
): Promise<Versions> {
  const { ensureComponents } = await import('../components/store.ts');
  const settings = { ...config.components, versions: { ...config.components.versions, ...wanted.versions } };
  return ensureComponents(settings, { progress, role: wanted.role, proxy: config.proxy });
}
