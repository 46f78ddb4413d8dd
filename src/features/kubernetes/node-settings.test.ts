import { expect, test } from 'vitest';
import { findUnfit } from '../../runtime/config/cluster-spec.ts';
import { settingsToFollow } from './node-settings.ts';

const SWITCHES = { kubeProxy: { enabled: false }, metrics: { controlPlane: true } };
const IN_FORCE = { kubeProxy: false, dns: false, scraped: true };
const fromCluster = { name: 'ClusterConfig cluster', text: JSON.stringify(SWITCHES) };
const fromHost = { ...fromCluster, name: 'config.yaml' };

test("workers follow a server's own files, and wait for their turn with what a ClusterConfig says", async () => {
  expect(await settingsToFollow(IN_FORCE, [fromHost])).toEqual(IN_FORCE);
  expect(await settingsToFollow(IN_FORCE, [fromCluster, fromHost])).toEqual(IN_FORCE);
  expect(await settingsToFollow(IN_FORCE, [fromCluster])).toEqual({ kubeProxy: true, dns: false, scraped: false });
  const disputed = { kubeProxy: true, dns: true, scraped: false };
  expect(await settingsToFollow(disputed, [fromCluster, fromHost])).toEqual(disputed);
});

test("the servers' ClusterConfig may not hold what workers would then miss", () => {
  expect(findUnfit('master', SWITCHES)).toHaveLength(2);
  expect([...findUnfit('cluster', SWITCHES), ...findUnfit('worker', SWITCHES)]).toEqual([]);
});
