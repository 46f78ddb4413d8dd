import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { BadInput, Failure, messageOf } from '../../base/errors.ts';
import { exists, makeFolder } from '../../base/files.ts';
import { withLock } from '../../base/lock.ts';
import type { Progress } from '../../base/progress.ts';
import { HOUR } from '../../base/time.ts';
import {
  COMPONENT_NAMES,
  type ComponentName,
  type ComponentSettings,
  EXTRA_NAMES,
  type ExtraName,
  type Versions,
} from '../../model/config/components.ts';
import { paths } from '../../model/paths.ts';
import type { ProxySettings } from '../../runtime/config/proxy.ts';
import { atLeast } from '../../runtime/programs/settings.ts';
import { type Architecture, CATALOGUE, hostArchitecture, PINNED, SAFE_ETCD } from '../../runtime/store/catalogue.ts';
import { type Extra, findExtra } from '../../runtime/store/installed.ts';
import { defaultsFile, NODE_STORES, versionsIn } from '../../runtime/store/layout.ts';
import { compareVersions, newestMatching } from '../../runtime/store/versions.ts';
import { seal } from './seal.ts';
import { condaSource, outdatedDefaults } from './sources/conda.ts';
import { folderSource } from './sources/folder.ts';
import { officialSource } from './sources/official.ts';
import type { Source, SourceContext } from './sources/source.ts';

export interface EnsureOptions {
  readonly progress: Progress;
  readonly signal?: AbortSignal | undefined;
  /** A store other than this node's. The shared store is then left out. */
  readonly store?: string | undefined;
  /** A worker skips what only servers run. */
  readonly role?: 'server' | 'worker' | undefined;
  /** Taken from the environment unless this names a proxy. */
  readonly proxy?: ProxySettings | undefined;
  readonly architecture?: Architecture | undefined;
}

/** Fetches whatever is missing, and gives the versions to run. It can be killed, or run twice at once. */
export async function ensureComponents(settings: ComponentSettings = {}, options: EnsureOptions): Promise<Versions> {
  const store = options.store ?? paths.store;
  const stores = options.store === undefined ? NODE_STORES : [store];
  const needed = COMPONENT_NAMES.filter((name) => options.role !== 'worker' || !CATALOGUE[name].serversOnly);
  const wanted = await wantedVersions(settings, stores, needed);
  // The lab's cache moves on to newer defaults. A node's stores stay as they were filled, since it may be offline.
  if (settings.source === 'conda' && options.store !== undefined) {
    for (const component of await outdatedDefaults(wanted)) {
      if (settings.versions?.[component] === undefined) {
        delete wanted[component];
      }
    }
  }
  const versions: Versions = { ...PINNED, ...wanted };
  const findMissing = async (): Promise<ComponentName[]> => {
    const missing: ComponentName[] = [];
    for (const component of needed) {
      const version = await findInStores(stores, component, wanted[component]);
      if (version) {
        versions[component] = version;
      } else {
        missing.push(component);
      }
    }
    return missing;
  };
  if ((await findMissing()).length === 0) {
    return versions;
  }
  await withStaging(options, async (context) => {
    const source = sourceFor(settings, context);
    // Whoever held the lock may have fetched them meanwhile.
    for (const component of await findMissing()) {
      const version = await fetchInto(store, source, component, wanted[component], context);
      versions[component] = version;
      if (settings.versions?.[component] === undefined) {
        await defaultsFile(store).write({ ...(await defaultsFile(store).read()), [component]: version });
      }
    }
  });
  return versions;
}

/** Fetches Helm or Traefik, unless a store has it. */
export async function ensureExtra(
  name: ExtraName,
  settings: ComponentSettings,
  options: EnsureOptions,
): Promise<Extra> {
  const wanted = settings.versions?.[name];
  const find = (): Promise<Extra | undefined> =>
    findExtra(name, wanted, options.store === undefined ? NODE_STORES : [options.store]);
  if (wanted !== undefined) {
    refuseUnsupported(name, wanted);
  }
  if (!(await find())) {
    await withStaging(options, async (context) => {
      if (!(await find())) {
        await fetchInto(options.store ?? paths.store, sourceFor(settings, context), name, wanted, context);
      }
    });
  }
  const found = await find();
  if (!found) {
    throw new Failure(`${name} is damaged in the store`, { fix: 'See "holdfast components list --verify".' });
  }
  return found;
}

/** Both, where the work can go on without one that is not pinned: a bundle or mirror for release 0.1 has neither. */
export async function offerExtras(
  settings: ComponentSettings,
  options: EnsureOptions,
): Promise<Partial<Record<ExtraName, string>>> {
  const versions: Partial<Record<ExtraName, string>> = {};
  for (const name of EXTRA_NAMES) {
    try {
      versions[name] = (await ensureExtra(name, settings, options)).version;
    } catch (error) {
      if (settings.versions?.[name] !== undefined) {
        throw error;
      }
      options.progress.warn(
        `${name} was not fetched; only ${name === 'helm' ? 'charts need' : 'ingress needs'} it: ${messageOf(error)}`,
      );
    }
  }
  return versions;
}

/** Runs work while no other fetch writes to the store, with an empty folder on its file system. */
export async function withStaging(
  options: EnsureOptions,
  work: (context: SourceContext) => Promise<void>,
): Promise<void> {
  const { store = paths.store, architecture = hostArchitecture(), signal } = options;
  await makeFolder(store);
  await withLock(store, { what: `another fetch into ${store}`, wait: HOUR, signal }, async () => {
    const scratch = join(store, '.staging');
    await rm(scratch, { recursive: true, force: true });
    await mkdir(scratch, { mode: 0o700 });
    try {
      await work({ ...options, scratch, architecture });
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  });
}

/** Gives the version that came. */
async function fetchInto(
  store: string,
  source: Source,
  component: ComponentName | ExtraName,
  wanted: string | undefined,
  { scratch, architecture, progress, signal }: SourceContext,
): Promise<string> {
  signal?.throwIfAborted();
  progress.step(`Fetching ${[component, wanted].join(' ').trim()}`);
  const folder = join(scratch, component);
  await mkdir(join(folder, 'bin'), { recursive: true });
  await mkdir(join(folder, 'images'));
  const fetched = await source(component, wanted, folder);
  refuseUnsupported(component, fetched.version);
  if (!(await exists(join(store, component, fetched.version)))) {
    await seal({ ...fetched, component, folder, architecture }, store);
  }
  return fetched.version;
}

/** The version that a new server would run, as far as can be told with nothing fetched. It may be only a minor one. */
export async function foreseeVersion(
  settings: ComponentSettings,
  component: ComponentName,
): Promise<string | undefined> {
  const wanted = (await wantedVersions(settings, NODE_STORES, COMPONENT_NAMES))[component];
  return (await findInStores(NODE_STORES, component, wanted)) ?? wanted;
}

async function findInStores(
  stores: readonly string[],
  component: ComponentName,
  wanted: string | undefined,
): Promise<string | undefined> {
  const present = (await Promise.all(stores.map((each) => versionsIn(each, component)))).flat();
  return wanted && newestMatching(present, wanted);
}

async function wantedVersions(
  settings: ComponentSettings,
  stores: readonly string[],
  needed: readonly ComponentName[],
): Promise<Partial<Versions>> {
  const choices = { ...(await unpinnedChoices(settings, stores, needed)) };
  if (settings.source === 'conda' && choices.etcd && compareVersions(choices.etcd, SAFE_ETCD) < 0) {
    delete choices.etcd;
  }
  for (const component of COMPONENT_NAMES) {
    const version = settings.versions?.[component];
    if (version !== undefined) {
      refuseUnsupported(component, version);
      choices[component] = version;
    }
  }
  return choices;
}

function refuseUnsupported(component: ComponentName | ExtraName, version: string): void {
  const { oldest } = CATALOGUE[component];
  if (oldest !== undefined && !atLeast(version, oldest)) {
    throw new BadInput(`${component} ${version} is too old: holdfast supports ${oldest} and later`);
  }
}

/** The versions to use where the config pins none. A component left out is the source's to choose. */
async function unpinnedChoices(
  settings: ComponentSettings,
  stores: readonly string[],
  needed: readonly ComponentName[],
): Promise<Partial<Versions>> {
  if (settings.path !== undefined) {
    return {};
  }
  if (settings.source === 'official' || settings.mirror !== undefined) {
    return PINNED;
  }
  // A store that was filled beforehand, as in a machine image, is used as it is.
  for (const store of stores) {
    const offered = (await defaultsFile(store).read()) ?? {};
    for (const component of COMPONENT_NAMES) {
      const present = await versionsIn(store, component);
      const version = newestMatching(present, offered[component]);
      if (version !== undefined && (offered[component] !== undefined || settings.source === undefined)) {
        offered[component] = version;
      }
    }
    if (needed.every((component) => offered[component] ?? settings.versions?.[component])) {
      return offered;
    }
  }
  return settings.source === 'conda' ? ((await defaultsFile(stores[0] ?? paths.store).read()) ?? {}) : PINNED;
}

function sourceFor(settings: ComponentSettings, context: SourceContext): Source {
  if (settings.path !== undefined) {
    return folderSource(settings.path, context);
  }
  return settings.source === 'conda' ? condaSource(context) : officialSource(settings.mirror, context);
}
