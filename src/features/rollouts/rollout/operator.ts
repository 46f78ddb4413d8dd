import { isDeepStrictEqual } from 'node:util';
import { hasStatus, type Kubernetes } from '../../../base/clients/kubernetes.ts';
import { BadInput, Failure } from '../../../base/errors.ts';
import { waitFor } from '../../../base/retry.ts';
import { SECOND, Timeout } from '../../../base/time.ts';
import { CONSENTS, collections, REQUESTER_ANNOTATION, SERVER_POOL, WORKER_POOL } from '../../../model/resources.ts';
import { WHOLE_CLUSTER } from '../../../runtime/config/cluster-spec.ts';
import { currentUser, recordEvent } from '../../../runtime/events.ts';
import { changedKeys } from '../config/entries.ts';
import { type Rendered, render, type Versions } from '../config/render.ts';
import { valuesOf } from '../config/settings.ts';
import { listConfigs } from '../resources/cluster-config.ts';
import type { Pool, PoolSpec } from '../resources/pool.ts';
import { fetchRendered, storeRendered } from './renderings.ts';
import { digestOfClusterConfig, isUndoOutdated, targetOf } from './undo.ts';

// What an operator can ask of roll-outs. Each request is a change to a pool, which the leading server then follows.

/** The named pool, or all of them with the servers' first. */
export async function listPools(api: Kubernetes, name?: string): Promise<Pool[]> {
  // Just after init, the leading server may still be setting them up.
  const what = 'the leading server to create the default pools';
  const pools = await waitFor({ what, timeout: 30 * SECOND, tolerate: (error) => hasStatus(error, 404) }, async () => {
    const found = await api.list<Pool>(collections.pools);
    return [SERVER_POOL, WORKER_POOL].every((each) => found.some(({ metadata }) => metadata.name === each)) && found;
  }).catch((cause: unknown) => {
    const fix =
      'Hosts keep their files. The leading server makes the pools and their CRDs again; "holdfast validate" says why it does not.';
    throw cause instanceof Timeout ? new Failure("holdfast's pools are missing from the API", { cause, fix }) : cause;
  });
  const chosen = pools.filter(({ metadata }) => name === undefined || metadata.name === name);
  if (chosen.length === 0) {
    throw new BadInput(`there is no pool "${name}"`, {
      fix: `The pools are ${pools.map((pool) => pool.metadata.name).join(', ')}.`,
    });
  }
  return chosen.sort(
    (first, second) => Number(second.metadata.name === SERVER_POOL) - Number(first.metadata.name === SERVER_POOL),
  );
}

/** A merge patch, in which null takes a field out. */
type Patch<T> = { readonly [Key in keyof T]?: Patch<T[Key]> | null };
export type PoolChange = Patch<PoolSpec>;

/** `subject` is the rendered config or the restart that the change leads to. Nodes then record who asked for it. */
export async function changePool(api: Kubernetes, name: string, spec: PoolChange, subject?: string): Promise<void> {
  const metadata = subject ? { annotations: { [REQUESTER_ANNOTATION]: `${subject} ${currentUser()}` } } : {};
  await api.patch(`${collections.pools}/${name}`, { metadata, spec });
}

export function recordRequest(action: string, message: string): Promise<void> {
  return recordEvent({ component: 'updates', action, message, requestedBy: currentUser() });
}

/** Agrees to something for what the pool's configs now ask of its nodes, and for nothing later. */
export async function consent(api: Kubernetes, name: string, subject: keyof typeof CONSENTS): Promise<void> {
  const { spec = {} } = await api.get<Pool>(`${collections.pools}/${name}`);
  const configs = await listConfigs(api);
  const rendered = render(name, spec, configs);
  const target = isUndoOutdated(spec, configs)
    ? rendered
    : await targetOf(spec, rendered, (each) => fetchRendered(api, each));
  await api.patch(`${collections.pools}/${name}`, { metadata: { annotations: { [CONSENTS[subject]]: target?.name } } });
}

export function isStopped({ status }: Pool): boolean {
  return Boolean(status?.halt ?? status?.nodes?.some(({ state }) => ['Failed', 'Refused', 'Held'].includes(state)));
}

/** Ends a pause, and lifts a halt so that the nodes that failed or refused try again. */
export function resume(api: Kubernetes, pool: Pool): Promise<void> {
  // A new value would also forgive a failure that is only about to be reported.
  const resumed = isStopped(pool) && { resumedAt: new Date().toISOString() };
  return changePool(api, pool.metadata.name, { paused: null, ...resumed });
}

/** Starts an upgrade: the servers first, then the workers. Components that are not named keep their versions. */
export async function setVersions(api: Kubernetes, versions: Versions): Promise<void> {
  const pools = await listPools(api);
  const configs = await listConfigs(api);
  const changes = await Promise.all(
    pools.map(async ({ metadata: { name }, spec }) => {
      const upgraded = { ...spec, versions: { ...spec?.versions, ...versions } };
      const rendered = render(name, upgraded, configs);
      return { name, rendered, target: await targetOf(upgraded, rendered, (each) => fetchRendered(api, each)) };
    }),
  );
  for (const { name, rendered, target } of changes) {
    if (!target || target === rendered) {
      await changePool(api, name, { versions }, rendered.name);
      continue;
    }
    // While holdfast itself is upgraded the leader may be of release 0.1, which knows an undo by its two names alone,
    // and deletes a rendered config that it has not yet seen in use.
    await changePool(api, name, { versions, undo: { to: target.name, insteadOf: rendered.name } }, target.name);
    await waitFor({ what: `pool ${name} to keep its undo`, timeout: 60 * SECOND, interval: 500 }, async () => {
      await storeRendered(api, target);
      return (await api.get<Pool>(`${collections.pools}/${name}`)).status?.target === target.name;
    });
  }
}

/** The newest config that the whole pool ran, other than its present target. Returns undefined if there is none. */
export function earlierConfig({ status }: Pool): string | undefined {
  return status?.history?.find((name) => name !== status.target);
}

/** What an undo would take back of the whole cluster's ClusterConfig: each setting, with its old and new values. */
async function lastSharedChange(api: Kubernetes, pool: Pool): Promise<unknown[]> {
  const steps = [earlierConfig(pool), pool.status?.target];
  const [before, after] = await Promise.all(steps.map((name) => (name ? fetchRendered(api, name) : undefined)));
  if (!before || !after) {
    return [];
  }
  const shared = ({ host }: Rendered): Map<string, unknown> =>
    valuesOf(host.settings?.filter(({ name }) => name === WHOLE_CLUSTER));
  const [old, fresh] = [shared(before), shared(after)];
  return changedKeys(old, fresh).map((key) => [key, old.get(key), fresh.get(key)]);
}

/** The other pools whose last change was the same edit of the whole cluster's ClusterConfig as this one's. */
export async function poolsSharingChange(api: Kubernetes, pool: Pool, pools: readonly Pool[]): Promise<Pool[]> {
  const own = await lastSharedChange(api, pool);
  const others = own.length > 0 ? pools.filter(({ metadata }) => metadata.name !== pool.metadata.name) : [];
  const changes = await Promise.all(others.map((other) => lastSharedChange(api, other)));
  return others.filter((_, index) => changes[index]?.some((each) => own.some((mine) => isDeepStrictEqual(mine, each))));
}

/** Sends a pool back to its earlier config, until its configs change. Returns that config's name. */
export async function undo(api: Kubernetes, pool: Pool): Promise<string> {
  const { name } = pool.metadata;
  const [to, insteadOf] = [earlierConfig(pool), pool.status?.rendered];
  if (!insteadOf) {
    throw new Failure(`the configs of pool ${name} do not render, so no node is getting them`, {
      fix: 'Mend or delete the faulty one; "holdfast rollout status" names it.',
    });
  }
  const earlier = to && (await fetchRendered(api, to));
  if (!earlier) {
    throw new Failure(`pool ${name} has no earlier config to go back to`);
  }
  const present = pool.spec?.versions ?? {};
  if (Object.entries({ ...present, ...earlier.versions }).some(([key]) => present[key] !== earlier.versions[key])) {
    throw new Failure(`the last change to pool ${name} was an upgrade, and going back could ruin etcd's data`, {
      fix: 'Use "holdfast upgrade", which checks what is safe.',
    });
  }
  const isShared = pool.spec?.undo?.clusterConfig !== undefined || (await lastSharedChange(api, pool)).length > 0;
  const clusterConfig = isShared ? digestOfClusterConfig(await listConfigs(api)) : null;
  await changePool(api, name, { undo: to === insteadOf ? null : { to, insteadOf, clusterConfig } }, to);
  return earlier.name;
}
