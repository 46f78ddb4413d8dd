// The settings that a node has from its cluster's ClusterConfigs. They are on disk, since it must start without the API.

import * as z from 'zod';
import { tolerate } from '../../base/errors.ts';
import { paths } from '../../model/paths.ts';
import { type Stored, storedFile } from '../stored.ts';
import type { ConfigSource } from './load.ts';

export const sourcesSchema = z.array(z.object({ name: z.string(), text: z.string() }));

/** Begins the name of such a source, which the object's own name ends. */
export const FROM_CLUSTER = 'ClusterConfig ';

export function isFromCluster({ name }: Pick<ConfigSource, 'name'>): boolean {
  return name.startsWith(FROM_CLUSTER);
}

export const clusterConfigFile: Stored<{ sources: ConfigSource[] }> = storedFile(
  `${paths.state}/cluster-config.json`,
  z.object({ sources: sourcesSchema }),
);

/** None for a user who may not read the node's state. */
export async function readClusterSources(): Promise<ConfigSource[]> {
  return (await tolerate(clusterConfigFile.read(), 'EACCES'))?.sources ?? [];
}
