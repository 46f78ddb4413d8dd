import { isDeepStrictEqual } from 'node:util';
import { WHOLE_CLUSTER } from '../../../runtime/config/cluster-spec.ts';
import { digestOf, type Rendered, renderLayers, withVersions } from '../config/render.ts';
import { isClusterConfig, type StoredConfig } from '../resources/cluster-config.ts';
import type { PoolSpec } from '../resources/pool.ts';

/** Gives a rendered config by its name, or undefined if it is gone. */
export type Lookup = (name: string) => Promise<Rendered | undefined>;

/** Whether the configs are the same in both. The pool's own rules come first in a rendered config's. */
function haveSameConfigs(undone: Rendered, rendered: Rendered, spec: PoolSpec): boolean {
  const { disruption: earlier = [], ...before } = undone.host;
  const { disruption: present = [], ...now } = rendered.host;
  const rules = present.slice(spec.disruption?.length ?? 0);
  return isDeepStrictEqual(before, now) && isDeepStrictEqual(earlier.slice(earlier.length - rules.length), rules);
}

/**
 * What a pool's nodes should run: what it renders to, unless that was undone. An undo is about the configs, so
 * it outlasts an upgrade and an edit of the pool. Undefined if the config that it went back to is gone.
 */
export async function targetOf(spec: PoolSpec, rendered: Rendered, lookup: Lookup): Promise<Rendered | undefined> {
  if (!spec.undo) {
    return rendered;
  }
  const [to, undone] = [await lookup(spec.undo.to), await lookup(spec.undo.insteadOf)];
  // Both sides of an undo have the same versions, so the name tells even if the undone config is gone.
  const holds = undone
    ? haveSameConfigs(undone, rendered, spec)
    : withVersions(rendered, (to ?? rendered).versions).name === spec.undo.insteadOf;
  if (holds) {
    return to && withVersions(to, rendered.versions);
  }
  if (spec.undo.clusterConfig === undefined) {
    return rendered;
  }
  // What was undone is still in the cluster's ClusterConfig, and must not ride along with an edit of another config.
  const shared = to?.host.settings?.filter(({ name }) => name === WHOLE_CLUSTER) ?? [];
  const own = rendered.host.settings?.filter(({ name }) => name !== WHOLE_CLUSTER) ?? [];
  return to && renderLayers(rendered.pool, [{ ...rendered.host, settings: [...shared, ...own] }], rendered.versions);
}

export function digestOfClusterConfig(configs: readonly StoredConfig[]): string {
  return digestOf(configs.find((each) => isClusterConfig(each) && each.metadata.name === WHOLE_CLUSTER)?.spec ?? {});
}

/** Any edit of the cluster's ClusterConfig ends its undo in every pool, also in one that sees nothing of the edit. */
export function isUndoOutdated({ undo }: PoolSpec, configs: readonly StoredConfig[]): boolean {
  return undo?.clusterConfig !== undefined && undo.clusterConfig !== digestOfClusterConfig(configs);
}
