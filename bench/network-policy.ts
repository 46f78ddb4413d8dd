// How long a change of policy takes at 1,000 pods and 200 policies, and what a packet costs as those numbers grow.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { runCommand } from '../src/base/command.ts';
import { withScratchFolder } from '../src/base/scratch.ts';
import { MINUTE } from '../src/base/time.ts';
import { siteOf } from '../src/features/network-policy/model/random.ts';
import { type Policy, podFactsIn, policyIn } from '../src/features/network-policy/objects.ts';
import { type Cluster, resolve } from '../src/features/network-policy/resolve.ts';
import { SMALL_FOOTPRINT } from '../src/runtime/release.ts';
import { Rig } from '../test/support/policy-rig.ts';
import { NAMESPACES, NODES, podAt, policyOf } from './network-policy/clusters.ts';
import { median, printMarkdown, runsWanted, spread } from './support/measure.ts';

const runs = runsWanted(7);
const [SENDER, RECEIVER, SINK] = ['10.244.0.2', '10.244.0.3', 7000];

await withScratchFolder(join(tmpdir(), 'holdfast-bench-'), async (folder) => {
  const [entry, outfile] = [join(import.meta.dirname, 'network-policy/change.ts'), join(folder, 'change.mjs')];
  const banner = { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" };
  await build({ entryPoints: [entry], bundle: true, platform: 'node', format: 'esm', outfile, banner });
  const rows: string[][] = [];
  for (const shape of ['usual', 'dense']) {
    const node = [process.execPath, ...SMALL_FOOTPRINT, outfile, shape, String(runs)];
    const command = ['unshare', '--net', 'sh', '-ec', 'ip link set lo up; exec "$@"', 'sh', ...node];
    const times: Record<string, number[]> = JSON.parse(await runCommand(command, { timeout: 10 * MINUTE }));
    rows.push([shape, ...Object.values(times).map((each) => spread(each, 'ms'))]);
  }
  printMarkdown(['Policies', 'From nothing', 'A policy changes', "A pod's address changes"], rows);
});

/** Each policy selects both pods and has a port of its own. Only the last allows the packet. */
function clusterOf(pods: number, policies: number): Cluster {
  const both = { matchExpressions: [{ key: 'pod', operator: 'In', values: ['pod0', 'pod10'] } as const] };
  const policyAt = (app: number): Policy[] => {
    const [peers, ports] = [
      [{ namespaceSelector: {} }],
      [{ protocol: 'UDP', port: SINK + policies - 1 - app } as const],
    ];
    const { ingress = [], egress = [], policyTypes } = policyIn(policyOf(app, 'dense'));
    const rules = { ingress: [...ingress, { from: peers, ports }], egress: [...egress, { to: peers, ports }] };
    return [{ namespace: 'team0', podSelector: both, policyTypes, ...rules }];
  };
  return {
    policies: Array.from({ length: policies }, (_, app) => policyAt(app)).flat(),
    pods: Array.from({ length: pods }, (_, index) => podFactsIn(podAt(index)) ?? [])
      .flat()
      .map((pod) => ({ ...pod, namespace: 'team0' })),
    namespaces: new Map(NAMESPACES.map((name) => [name, { name }])),
    hosts: NODES,
    reports: new Map(),
  };
}

const rig = new Rig();
const sizes = [
  [20, 0],
  [20, 1],
  [200, 20],
  [1000, 200],
].map(([pods = 0, policies = 0]) => ({ pods, policies, times: [] as number[] }));
try {
  await rig.up([SENDER, RECEIVER]);
  const [host, sender] = [rig.at('192.0.2.1'), rig.at(SENDER)];
  await rig.at(RECEIVER).ask('sink', SINK);
  const arrived = async (): Promise<number> =>
    Number(/^Ip: \d+ \d+ (\d+)/m.exec(await rig.at(RECEIVER).shell('cat /proc/net/snmp'))?.[1]);
  // Taking turns spreads the machine's moods over all of them.
  for (let run = 0; run < runs; run++) {
    for (const { pods, policies, times } of sizes) {
      const cluster = clusterOf(pods, policies);
      await host.ask('forget');
      await (policies > 0
        ? host.ask('write', resolve(cluster)('node0'), siteOf(cluster, 'node0'))
        : host.ask('remove'));
      const before = await arrived();
      times.push(await sender.ask('flood', RECEIVER, SINK, 50_000));
      if ((await arrived()) - before < 49_000) {
        throw new Error('the packets did not arrive');
      }
    }
  }
} finally {
  await rig.down();
}
console.log();
printMarkdown(
  ['Pods', 'Policies', 'One packet, from pod to pod'],
  sizes.map(({ pods, policies, times }) => [String(pods), String(policies), `${median(times).toFixed(2)} µs`]),
);
