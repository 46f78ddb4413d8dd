import { hasStatus, type Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Condition, KubernetesObject } from '../../base/clients/kubernetes-types.ts';
import { Failure } from '../../base/errors.ts';
import { waitFor } from '../../base/retry.ts';
import { SECOND } from '../../base/time.ts';
import { HELM_GROUP, type HelmObject, isForAnother, LEFT_FOLDER, mayHoldData } from './charts.ts';
import type { Claim } from './claims.ts';
import { deletesData, type Traits } from './data.ts';

const FIELD_MANAGER = 'holdfast-manifests';
/** On objects that the folder brought into being. Those that it only added to are never pruned. */
const CREATED = 'holdfast.dev/created-from-manifest';
const PRUNE = 'holdfast.dev/prune';
/** They are spared for what may be in them. An application whose file has one must still go with that file. */
const NEED_NOTHING: readonly string[] = ['Namespace', 'CustomResourceDefinition'];

/** "spared" is for an object that would have been deleted, but for the data that it or another of its file holds. */
export type Pruning = 'deleted' | 'spared' | 'left';

interface Resource {
  readonly name: string;
  readonly kind: string;
  readonly namespaced: boolean;
}

export class UnknownKind extends Failure {}

/** A chart that holdfast runs is judged by what its release holds, and not as an operator's resource. */
function holdsData({ apiVersion, kind }: Claim, live: HelmObject): boolean {
  const group = apiVersion.replace(/\/?[^/]+$/, '');
  const policy = live.spec?.persistentVolumeClaimRetentionPolicy as Pick<Traits, 'whenDeleted'> | undefined;
  return group === HELM_GROUP ? isForAnother(live) : deletesData({ group, kind, whenDeleted: policy?.whenDeleted });
}

/** Applies and removes objects of any kind. It remembers the API's kinds, so make one for each pass. */
export class Objects {
  readonly #api: Kubernetes;
  readonly #signal: AbortSignal;
  readonly #resources = new Map<string, readonly Resource[]>();
  readonly #applied = new Set<string>();

  constructor(api: Kubernetes, signal: AbortSignal) {
    this.#api = api;
    this.#signal = signal;
  }

  async apply(claim: Claim, object: KubernetesObject): Promise<void> {
    const signal = this.#signal;
    const { path, namespace } = await this.#locate(claim);
    const live = await this.#api.find<KubernetesObject>(path, { signal });
    const mark = !live || live.metadata.annotations?.[CREATED] ? { [CREATED]: 'true' } : {};
    const metadata = { ...object.metadata, namespace, annotations: { ...object.metadata.annotations, ...mark } };
    this.#applied.add(path);
    await this.#api.apply(path, { ...object, metadata }, { fieldManager: FIELD_MANAGER, signal });
    if (live?.metadata.annotations?.[LEFT_FOLDER]) {
      await this.#api.patch(path, { metadata: { annotations: { [LEFT_FOLDER]: null } } }, { signal });
    }
  }

  /** Waits until a custom resource definition that was just applied is served. */
  async awaitEstablished(claim: Claim): Promise<void> {
    const signal = this.#signal;
    const { path } = await this.#locate(claim);
    await waitFor({ what: `${claim.name} to be established`, timeout: 10 * SECOND, signal }, async () => {
      const { status } = await this.#api.get<{ status?: { conditions?: Condition[] } }>(path, { signal });
      const refusal = status?.conditions?.find(({ type, status }) => type === 'NamesAccepted' && status === 'False');
      if (refusal) {
        throw new Failure(refusal.message ?? 'its names are taken');
      }
      return status?.conditions?.some(({ type, status }) => type === 'Established' && status === 'True');
    });
  }

  /** Whether the object holds data and will stay. It may then need the rest of its file, such as a password. */
  async needsItsFile(claim: Claim): Promise<boolean> {
    const live = NEED_NOTHING.includes(claim.kind) ? undefined : await this.#find(claim);
    if (!live || this.#applied.has(live.path)) {
      return false;
    }
    const { annotations } = live.object.metadata;
    const mayGo = annotations?.[CREATED] && annotations[PRUNE] === 'true';
    return !mayGo && (holdsData(claim, live.object) || mayHoldData(live.object));
  }

  /** `isNeeded` says that another object of its file `needsItsFile`. */
  async prune(claim: Claim, isNeeded = false): Promise<Pruning> {
    const live = await this.#find(claim);
    const { uid, annotations } = live?.object.metadata ?? {};
    if (!live || this.#applied.has(live.path)) {
      return 'left';
    }
    if (!annotations?.[CREATED] || annotations[PRUNE] === 'false') {
      if (mayHoldData(live.object)) {
        await this.#leave(live.path);
      }
      return 'left';
    }
    if (mayHoldData(live.object) && annotations[PRUNE] !== 'true') {
      await this.#leave(live.path);
      return 'spared';
    }
    if ((isNeeded || holdsData(claim, live.object)) && annotations[PRUNE] !== 'true') {
      return 'spared';
    }
    return (await this.#api.remove(live.path, { preconditions: { uid }, signal: this.#signal })) ? 'deleted' : 'left';
  }

  /** Whether the object is there, and the folder brought it into being. */
  async isOwn(claim: Claim): Promise<boolean> {
    return (await this.#find(claim))?.object.metadata.annotations?.[CREATED] !== undefined;
  }

  async #leave(path: string): Promise<void> {
    await this.#api.patch(path, { metadata: { annotations: { [LEFT_FOLDER]: 'true' } } }, { signal: this.#signal });
  }

  async #find(claim: Claim): Promise<{ path: string; object: HelmObject } | undefined> {
    try {
      const { path } = await this.#locate(claim);
      return { path, object: await this.#api.get<KubernetesObject>(path, { signal: this.#signal }) };
    } catch (error) {
      if (error instanceof UnknownKind || hasStatus(error, 404)) {
        return undefined;
      }
      throw error;
    }
  }

  async #locate({ apiVersion, kind, namespace, name }: Claim): Promise<{ path: string; namespace?: string }> {
    const base = `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
    const find = (): Resource | undefined =>
      this.#resources.get(base)?.find((resource) => resource.kind === kind && !resource.name.includes('/'));
    if (!find()) {
      const listed = await this.#api.find<{ resources: Resource[] }>(base, { signal: this.#signal });
      this.#resources.set(base, listed?.resources ?? []);
    }
    const resource = find();
    if (!resource) {
      throw new UnknownKind(`the cluster has no kind ${kind} in ${apiVersion}`);
    }
    const tail = `${resource.name}/${encodeURIComponent(name)}`;
    return resource.namespaced
      ? { path: `${base}/namespaces/${namespace}/${tail}`, namespace }
      : { path: `${base}/${tail}` };
  }
}
