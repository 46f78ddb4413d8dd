import { expect, test } from 'vitest';
import type { Config } from '../model/config/schema.ts';
import { parseConfig } from './config/load.ts';
import { firstTaintsOf, kubeletLabelsOf, providerIdOf } from './kubelet-marks.ts';

const withKubelet = (settings: string): Promise<Config> =>
  parseConfig(`{node: {taints: ["own:NoSchedule"]}, programs: {kubelet: {${settings}}}}`, 'config.yaml');
const FILE = 'config: {providerID: "file://1", registerWithTaints: [{key: file, effect: NoExecute}]}';

test("the kubelet's config file gives a provider ID and taints", async () => {
  const config = await withKubelet(FILE);
  expect(providerIdOf(config)).toBe('file://1');
  expect(firstTaintsOf(config).map(({ key }) => key)).toEqual(['own', 'file']);
});

test("the kubelet's flags go before its file", async () => {
  const config = await withKubelet(`${FILE}, extraArgs: {
    provider-id: "flag://1", register-with-taints: "a=1:NoSchedule,b:NoExecute", node-labels: ["x=1, y=", "z=3"]}`);
  expect(providerIdOf(config)).toBe('flag://1');
  expect(firstTaintsOf(config).map(({ key }) => key)).toEqual(['own', 'a', 'b']);
  expect(kubeletLabelsOf(config)).toEqual({ x: '1', y: '', z: '3' });
});

test("a node of an external cloud provider waits for that cloud's controller", async () => {
  const config = await withKubelet('extraArgs: {cloud-provider: external}');
  expect(providerIdOf(config)).toBeUndefined();
  expect(firstTaintsOf(config).at(-1)?.key).toBe('node.cloudprovider.kubernetes.io/uninitialized');
});
