import { expect, test } from 'vitest';
import type { Config } from '../model/config/schema.ts';
import { parseSources } from '../runtime/config/load.ts';
import { PINNED } from '../runtime/store/catalogue.ts';
import { nodeConfigFiles } from './node-config.ts';

function asNodeReads(written: Record<string, unknown>): Promise<Config> {
  return parseSources(Object.entries(nodeConfigFiles(written, PINNED)).map(([name, text]) => ({ name, text })));
}

test("a user's settings go over the lab's, key by key", async () => {
  const { programs } = await asNodeReads({ programs: { kubelet: { config: { maxPods: 20, failSwapOn: true } } } });
  expect(programs.kubelet.config).toMatchObject({ maxPods: 20, failSwapOn: true, imageGCHighThresholdPercent: 100 });
  expect(programs['kube-proxy'].config).toEqual({ conntrack: { maxPerCore: 0, min: 0 } });
});

test('nodes are told the versions that the host fetched, and not its source', async () => {
  expect((await asNodeReads({ components: { path: '/srv/bundle.tar' } })).components).toEqual({ versions: PINNED });
});
