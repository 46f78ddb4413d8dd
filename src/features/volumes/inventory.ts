import { compareText } from '../../base/text.ts';
import type { Volume } from './objects.ts';
import type { Folder } from './routes.ts';

/** One volume, by what the API and its node's disk say of it. */
export interface Entry {
  readonly name: string;
  readonly node: string;
  /** As "namespace/name". */
  readonly claim: string | undefined;
  readonly state: 'bound' | 'reserved' | 'kept' | 'set-aside' | 'missing' | 'unreachable';
  readonly path: string;
  /** When data that is set aside will be deleted. */
  readonly until?: string;
}

function entryOfFolder(node: string, { name, namespace, claim, path, until }: Folder): Entry {
  const entry = { name, node, claim: `${namespace}/${claim}`, path };
  return until === undefined
    ? { ...entry, state: 'kept' }
    : { ...entry, state: 'set-aside', until: new Date(until).toISOString() };
}

function entryOfVolume({ name, node, claim, phase, path }: Volume, folders: readonly Folder[] | undefined): Entry {
  const folder = folders?.find((each) => each.name === name);
  const entry = { name, node, claim: claim && `${claim.namespace}/${claim.name}`, path };
  if (!folder) {
    return { ...entry, state: folders ? 'missing' : 'unreachable' };
  }
  if (folder.until !== undefined || !claim || phase === 'Released') {
    return { ...entryOfFolder(node, folder), ...(claim && { claim: entry.claim }) };
  }
  return { ...entry, state: claim.uid ? 'bound' : 'reserved' };
}

/** `disks` has the folders of each node that answered. */
export function inventoryOf(volumes: readonly Volume[], disks: ReadonlyMap<string, readonly Folder[]>): Entry[] {
  const known = new Set(volumes.map(({ node, name }) => `${node} ${name}`));
  const loose = [...disks].flatMap(([node, folders]) =>
    folders.filter(({ name }) => !known.has(`${node} ${name}`)).map((folder) => entryOfFolder(node, folder)),
  );
  return [...volumes.map((volume) => entryOfVolume(volume, disks.get(volume.node))), ...loose].sort((one, other) =>
    compareText(`${one.claim} ${one.name}`, `${other.claim} ${other.name}`),
  );
}
