import { join } from 'node:path';
import { Failure } from '../../base/errors.ts';
import { COMPONENT_NAMES, type ComponentName, type ExtraName, type Versions } from '../../model/config/components.ts';
import { CATALOGUE, officialImage, PINNED_EXTRAS, programsOf, type StoreName } from './catalogue.ts';
import { type Manifest, manifestFile, NODE_STORES, versionsIn } from './layout.ts';
import { newestMatching } from './versions.ts';

/** One version of each component, as found on this node. */
export interface Installed {
  readonly versions: Versions;
  /** The path of a program, such as "kubelet" or "containerd-shim-runc-v2". Throws if it is not there. */
  binary(name: string): string;
  /** Whether a program is there. Workers have no etcd, and etcd 3.4 has no etcdutl. */
  has(name: string): boolean;
  readonly cniFolder: string;
  readonly images: { readonly pause: string; readonly coredns: string };
  /** Tars for containerd to import. */
  readonly imageFiles: readonly string[];
}

export interface Found {
  readonly folder: string;
  readonly manifest: Manifest;
}

export async function findComponent(
  component: StoreName,
  version: string,
  stores: readonly string[] = NODE_STORES,
): Promise<Found | undefined> {
  for (const store of stores) {
    const folder = join(store, component, version);
    const manifest = await manifestFile(folder).read();
    if (manifest) {
      return { folder, manifest };
    }
  }
  return undefined;
}

/** The Node that this release's daemon runs on. conda-forge has no build of the official one. */
export const PINNED_NODE = { official: '24.23.0', conda: '24.16.0' } as const;

export async function findPinnedNode(
  stores: readonly string[] = NODE_STORES,
): Promise<(Found & { readonly version: string }) | undefined> {
  for (const version of Object.values(PINNED_NODE)) {
    const found = await findComponent('node', version, stores);
    if (found) {
      return { ...found, version };
    }
  }
  return undefined;
}

export type Extra = Found & { readonly version: string };

/** With no version wanted, this release's own comes first, so that fetching another beside it changes nothing. */
export async function findExtra(
  name: ExtraName,
  wanted: string | undefined,
  stores: readonly string[] = NODE_STORES,
): Promise<Extra | undefined> {
  const present = (await Promise.all(stores.map((store) => versionsIn(store, name)))).flat();
  const own = wanted === undefined ? Object.values(PINNED_EXTRAS[name]) : [];
  const version = own.find((each) => present.includes(each)) ?? newestMatching(present, wanted);
  const found = version && (await findComponent(name, version, stores));
  return found ? { ...found, version } : undefined;
}

/** Finds components that `ensureComponents` has fetched. It reads a few small files and nothing else. */
export async function locate(versions: Versions, stores: readonly string[] = NODE_STORES): Promise<Installed> {
  const missing = (component: ComponentName): Failure =>
    new Failure(`${component} ${versions[component]} is not in ${stores.join(' or ')}`, {
      fix: `Run "holdfast components fetch ${component}=${versions[component]}".`,
    });
  const found = new Map<ComponentName, Found>();
  const files = new Map<string, string>();
  for (const component of COMPONENT_NAMES) {
    const entry = await findComponent(component, versions[component], stores);
    if (entry) {
      found.set(component, entry);
      for (const file of Object.keys(entry.manifest.files)) {
        files.set(file.startsWith('bin/') ? file : `${component}/${file}`, join(entry.folder, file));
      }
    } else if (!CATALOGUE[component].serversOnly) {
      throw missing(component);
    }
  }
  const imageOf = (component: 'pause' | 'coredns'): string =>
    found.get(component)?.manifest.image ?? officialImage(component, versions[component]);
  return {
    versions,
    has: (name) => files.has(`bin/${name}`),
    binary(name) {
      const path = files.get(`bin/${name}`);
      if (path !== undefined) {
        return path;
      }
      const owner = COMPONENT_NAMES.find((component) => programsOf(component).includes(name));
      throw owner && !found.has(owner) ? missing(owner) : new Failure(`no installed component has the program ${name}`);
    },
    cniFolder: join(found.get('cni-plugins')?.folder ?? '', 'bin'),
    images: { pause: imageOf('pause'), coredns: imageOf('coredns') },
    imageFiles: [...files.values()].filter((path) => path.endsWith('.tar')),
  };
}
