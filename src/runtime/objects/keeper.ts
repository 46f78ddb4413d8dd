import { hasStatus, type Kubernetes } from '../../base/clients/kubernetes.ts';
import type { KubernetesObject } from '../../base/clients/kubernetes-types.ts';
import { mapAtMost } from '../../base/concurrency.ts';
import { messageOf } from '../../base/errors.ts';
import { loop, type Source, type Task } from '../../base/tasks.ts';
import { MINUTE, monotonic, SECOND } from '../../base/time.ts';
import type { Problems } from '../../model/problems.ts';
import { recordEvent } from '../events.ts';
import { type Manifest, pathOf } from './objects.ts';

export interface KeeperOptions {
  readonly api: Kubernetes;
  /** Names the loop, and with "-missing" after it the fault that stands while an object cannot be put right. */
  readonly id: string;
  readonly problems: Problems;
  /** Asked on every pass. */
  readonly manifests: () => Promise<readonly Manifest[]>;
  readonly on?: readonly Source[];
  readonly onRemade?: (manifest: Manifest) => Promise<void>;
  /** In a cluster's first minute, an object that was never made is no news. */
  readonly isNewCluster: boolean;
}

const INTERVAL = 50 * SECOND;
const ONLY_METADATA = { accept: 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1' };

/** What the keeper last wrote, and the version that this gave. */
interface Written {
  readonly text: string;
  readonly version: string | undefined;
}

type Outcome = { readonly name: string } & (
  | { readonly is: 'fine' | 'remade' | 'put-back' }
  | { readonly is: 'stuck'; readonly why: string }
);

export function recordRemade(names: readonly string[]): Promise<void> {
  const message = `made again what was missing from the API: ${names.join(', ')}`;
  return recordEvent({ component: 'objects', action: 'remade', message, requestedBy: 'holdfast' });
}

/** Applies objects, and within a minute makes again those that were deleted and puts back the fields it set. */
export function keepObjects({ api, id, problems, manifests, on, onRemade, isNewCluster }: KeeperOptions): Task {
  const written = new Map<string, Written>();
  const foundedUntil = isNewCluster ? monotonic() + MINUTE : 0;

  async function keep(manifest: Manifest, signal: AbortSignal): Promise<Outcome> {
    const { kind, metadata } = manifest;
    const name = `${kind} ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
    const path = pathOf(manifest);
    const text = JSON.stringify(manifest);
    const last = written.get(path);
    const write = async (exists: boolean): Promise<Written> => {
      // An apply merges, and would leave what somebody added to weaken a policy, such as "Warn" among its actions.
      const isWhole = exists && kind.startsWith('ValidatingAdmissionPolicy');
      const stored = isWhole
        ? await api.patch(path, [{ op: 'replace', path: '/spec', value: manifest.spec }], { type: 'json', signal })
        : await api.apply(path, manifest, { signal });
      const now = { text, version: versionOf(stored) };
      written.set(path, now);
      return now;
    };
    if (!last && monotonic() < foundedUntil) {
      await write(false);
      return { name, is: 'fine' };
    }
    const found = await api.find<KubernetesObject>(path, { headers: ONLY_METADATA, signal });
    if (found?.metadata.deletionTimestamp) {
      return { name, is: 'stuck', why: 'it is being deleted, and a finalizer holds it' };
    }
    if (found && last?.text === text && last.version === versionOf(found)) {
      return { name, is: 'fine' };
    }
    try {
      const { version } = await write(found !== undefined);
      if (!found) {
        await onRemade?.(manifest);
        return { name, is: 'remade' };
      }
      return { name, is: last?.text === text && version !== versionOf(found) ? 'put-back' : 'fine' };
    } catch (error) {
      // An API that does not answer says nothing against an object that is there.
      if (found && !hasStatus(error, 400, 403, 422)) {
        throw error;
      }
      return { name, is: 'stuck', why: messageOf(error) };
    }
  }

  const keeping = loop({ name: id, interval: INTERVAL, on }, async (signal) => {
    const wanted = await manifests();
    const outcomes: Outcome[] = [];
    // One at a time needs no new connection, whose handshake would cost more than the whole pass.
    const atOnce = written.size === 0 ? wanted.length : 1;
    try {
      await mapAtMost(atOnce, wanted, async (manifest) => outcomes.push(await keep(manifest, signal)));
    } finally {
      await recordMending(outcomes);
    }
    const stuck = outcomes.flatMap((outcome) => (outcome.is === 'stuck' ? [`${outcome.name} (${outcome.why})`] : []));
    const message = `missing or changed in the API, and not yet put right: ${stuck.join('; ')}`;
    const fix = 'Remove what stands in the way. Holdfast keeps trying, and makes an object again once it is gone.';
    problems.set(`${id}-missing`, stuck.length > 0 ? { severity: 'fault', message, fix } : undefined);
    return stuck.length > 0 ? 3 * SECOND : undefined;
  });
  return async (signal) => {
    await keeping(signal);
    problems.set(`${id}-missing`, undefined);
  };
}

/** Where there is a generation, it leaves out the changes of status. */
function versionOf({ metadata }: KubernetesObject): string {
  return `${metadata.uid} ${metadata.generation ?? metadata.resourceVersion}`;
}

async function recordMending(outcomes: readonly Outcome[]): Promise<void> {
  const named = (is: Outcome['is']): string[] => outcomes.filter((each) => each.is === is).map(({ name }) => name);
  if (named('remade').length > 0) {
    await recordRemade(named('remade'));
  }
  if (named('put-back').length > 0) {
    const message = `put back the fields that somebody changed in ${named('put-back').join(', ')}`;
    await recordEvent({ component: 'objects', action: 'put-back', message, requestedBy: 'holdfast' });
  }
}
