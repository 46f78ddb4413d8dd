// What init and join have in common before a node exists.
import { rename } from 'node:fs/promises';
import { hostname } from 'node:os';
import * as z from 'zod';
import { canBeNodeAddress, detectAddress, hasAddress } from '../../base/addresses.ts';
import { Failure } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { readInput } from '../../base/input.ts';
import { readBootId } from '../../base/proc.ts';
import type { Progress } from '../../base/progress.ts';
import type { ComponentSettings, Versions } from '../../model/config/components.ts';
import type { ClusterSettings, Config } from '../../model/config/schema.ts';
import { nodeName } from '../../model/config/values.ts';
import { paths } from '../../model/paths.ts';
import { readRunning } from '../../runtime/config/in-force.ts';
import { type ConfigSource, parseSources, readSources } from '../../runtime/config/load.ts';
import { requireSafeChange } from '../../runtime/config/safe-change.ts';
import { journalFile, Operation, RESET_JOURNAL_PATH } from '../../runtime/journal.ts';
import { placeFile } from '../../runtime/placed.ts';
import type { Role } from '../../runtime/state.ts';

export interface SetupOptions {
  /** A config file to use, and to keep as the host's own. */
  readonly config?: string | undefined;
  /** Preflight checks to waive. */
  readonly ignore?: readonly string[] | undefined;
  readonly progress: Progress;
}

export interface GivenConfig {
  readonly config: Config;
  /** The files that it was read from. */
  readonly sources?: readonly ConfigSource[];
  /** Makes it the host's config, if it came from elsewhere. */
  keep(): Promise<void>;
}

export async function readGivenConfig({ config: path, progress }: SetupOptions): Promise<GivenConfig> {
  const sources = await readSources(path);
  const given = path === undefined ? undefined : sources.pop();
  const text = given && (await import('../import/adopt.ts')).adoptConfig(given.text, given.name, progress);
  const all = given && text !== undefined ? [...sources, { ...given, text }] : sources;
  return {
    config: await parseSources(all),
    sources: all,
    async keep() {
      const present = (await exists(paths.config)) ? await readInput(paths.config) : undefined;
      if (text === undefined || text === present) {
        return;
      }
      if (present !== undefined) {
        const aside = `${paths.config}.${new Date().toISOString().replace(/\W/g, '')}`;
        await rename(paths.config, aside);
        progress.warn(`the config that was at ${paths.config} is now ${aside}`);
      }
      await placeFile(paths.config, text, 0o600);
    },
  };
}

/** The same, for init and join: it refuses what holdfast cannot honour, or what would leave this node's data behind. */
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
