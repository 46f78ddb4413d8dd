// Holdfast's own settings in a rendered config: the pool's ClusterConfigs, each as a layer.

import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { BadInput, messageOf } from '../../../base/errors.ts';
import { merged } from '../../../base/merge.ts';
import { rangeContains } from '../../../base/ranges.ts';
import { configSchema } from '../../../model/config/schema.ts';
import { SERVER_POOL } from '../../../model/resources.ts';
import {
  type ClusterSpec,
  isForServers,
  WHOLE_CLUSTER,
  withoutServerSettings,
} from '../../../runtime/config/cluster-spec.ts';
import { FROM_CLUSTER } from '../../../runtime/config/from-cluster.ts';
import type { ConfigSource } from '../../../runtime/config/load.ts';
import { changedSettings, valueAt } from '../../../runtime/config/settings.ts';
import { programsReading } from '../../config/trial/verdict.ts';
import { type Layer, parseClusterSpec, titleOf } from '../resources/cluster-config.ts';
import { parseAt } from '../resources/fields.ts';
import type { MachineConfig } from '../resources/machine-config.ts';

/** The cluster's, and then the pool's own. A worker can read its rendered config, so that has nothing of the servers'. */
export function layersFor(pool: string, configs: readonly MachineConfig[]): Layer[] {
  const isOwn = ({ metadata }: MachineConfig): number => Number(metadata.name !== WHOLE_CLUSTER);
  const layers = configs
    .toSorted((first, second) => isOwn(first) - isOwn(second))
    .map((config) => {
      try {
        const spec = parseClusterSpec(config);
        return { name: config.metadata.name, spec: pool === SERVER_POOL ? spec : withoutServerSettings(spec) };
      } catch (cause) {
        throw new BadInput(`${titleOf(config)}: ${messageOf(cause)}`, { cause });
      }
    })
    .filter(({ spec }) => Object.keys(spec).length > 0);
  if (layers.length > 1) {
    parseAt(configSchema, mergeLayers(layers), [`the ClusterConfigs of pool ${pool}`]);
  }
  return layers;
}

function mergeLayers(layers: readonly Layer[]): ClusterSpec {
  return layers.reduce((under: ClusterSpec, { spec }) => merged(under, spec), {});
}

/** Each value that the layers come to, by its dotted name. */
export function valuesOf(layers: readonly Layer[] = []): Map<string, unknown> {
  const all = mergeLayers(layers);
  return new Map(changedSettings({}, all).map((setting) => [setting.join('.').slice(0, 500), valueAt(all, setting)]));
}

export function sourcesOf(layers: readonly Layer[] = []): ConfigSource[] {
  return layers.map(({ name, spec }) => ({ name: `${FROM_CLUSTER}${name}`, text: JSON.stringify(spec, null, 2) }));
}

/** A pod range never shrinks, so one that the cluster has outgrown must not keep a node from running an earlier config. */
export function withoutOutgrownRange(cluster: { podRange: string }, sources: readonly ConfigSource[]): ConfigSource[] {
  return sources.map((source) => {
    const { podRange = cluster.podRange, ...rest } = JSON.parse(source.text) as { podRange?: string };
    const isOutgrown = podRange !== cluster.podRange && rangeContains(cluster.podRange, podRange);
    return isOutgrown ? { ...source, text: JSON.stringify(rest, null, 2) } : source;
  });
}

export const settingsChangeSchema = z.object({
  /** The dotted names of the settings that change. */
  keys: z.array(z.string()),
  /** The programs that restart, unless a host's own file decides otherwise. */
  restart: z.array(z.string()),
  /** Nothing else changes. */
  alone: z.boolean(),
});
type SettingsChange = Omit<z.infer<typeof settingsChangeSchema>, 'alone'>;

export function settingsChange(
  pool: string,
  from: readonly Layer[] = [],
  to: readonly Layer[] = [],
): SettingsChange | undefined {
  if (isDeepStrictEqual(from, to)) {
    return undefined;
  }
  // With the defaults filled in, so that to spell one out restarts nothing.
  const [before, after] = [from, to].map(mergeLayers).map((spec) => configSchema.safeParse(spec).data ?? spec);
  const changed = changedSettings(before, after);
  const runs = (program: string): boolean => pool === SERVER_POOL || !isForServers(['programs', program]);
  return {
    keys: changed.map((setting) => setting.join('.')),
    restart: [...new Set(changed.flatMap(programsReading))].filter(runs),
  };
}
