import { readFile } from 'node:fs/promises';
import { transform } from 'esbuild';
import { expect, test } from 'vitest';
import type { Pod } from '../../src/base/clients/kubernetes-types.ts';
import { sleep, untilBeat } from '../../src/base/time.ts';
import { ports } from '../../src/model/ports.ts';
import { eventsOf, healthOf, processOf, untilHealthy } from '../support/faults.ts';
import { times } from '../support/limits.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { VIRTUAL_ADDRESS } from '../support/virtual-address.ts';
import { busyboxPod } from '../support/workload.ts';

// The virtual address opens the port of the floating addresses.
const config = { metrics: { address: '0.0.0.0' }, api: { virtualAddress: VIRTUAL_ADDRESS } };
const lab = useLab({ servers: 1, blank: 1, config });
const [node, stranger] = [lab.node('server1'), lab.node('blank1')];
const PATIENCE = { timeout: 60_000, interval: 500 };

const at = (port: number, ...kinds: string[]): string[] => kinds.map((kind) => `${kind}:${port}`);
const FROM_OUTSIDE = [
  ...at(ports.daemon, 'silent', 'slow-handshake', 'slow-https', 'hello', 'pod-metrics'),
  ...at(ports.metrics, 'silent', 'slow-http', 'metrics'),
  ...at(ports.gossip, 'silent', 'noise', 'udp-noise'),
  ...at(ports.floating, 'udp-noise'),
  ...at(ports.names, 'silent', 'slow-query', 'queries', 'udp-queries'),
];
const ON_LOOPBACK = [
  ...at(ports.balancer, 'silent', 'slow-handshake'),
  ...at(ports.balancerStatus, 'slow-http', 'state'),
];

/** Gives the function that ends the flood, which tells how much of each kind got out. */
async function flood(from: TestNode, host: string, targets: string[]): Promise<() => Promise<Record<string, number>>> {
  const source = await readFile(new URL('../support/flood.ts', import.meta.url), 'utf8');
  await from.write('/run/flood.mjs', (await transform(source, { loader: 'ts' })).code);
  const unit = '--quiet --unit=flood -p LimitNOFILE=16384 -p StandardOutput=file:/run/flood.json';
  await from.run(`systemd-run ${unit} node /run/flood.mjs ${host} 150 ${targets.join(' ')}`);
  return () => from.json('systemctl stop flood; cat /run/flood.json');
}

async function daemon(): Promise<{ pid: number; descriptors: number; memory: number; peak: number }> {
  const [pid = 0, descriptors = 0, peak = 0, memory = 0] = (
    await node.run(`
      pid=$(systemctl show --property=MainPID --value holdfast)
      echo $pid; ls /proc/$pid/fd | wc -l; awk '/^Vm(HWM|RSS)/ {print int($2 / 1024)}' /proc/$pid/status`)
  )
    .split('\n')
    .map(Number);
  return { pid, descriptors, memory, peak };
}

/** Freezes kube-proxy and loses a container's exit. Gives the seconds until each runs again. */
async function strike(pod: string): Promise<{ frozen: number; lostExit: number }> {
  const proxy = await node.run('pgrep -x kube-proxy');
  const { pid, shim } = await processOf(node, await lab.get<Pod>(`pod/${pod}`));
  // The daemon looks every 2.5 s and every 5 s. Strikes compare only if they fall at the same point of that round.
  await sleep(untilBeat(5000));
  await node.run(`kill -STOP ${proxy} ${shim}; kill -KILL ${pid}`);
  const began = performance.now();
  const until = async (script: string): Promise<number> => {
    await eventually(() => node.run(script), PATIENCE);
    return Math.round((performance.now() - began) / 100) / 10;
  };
  const [frozen, lostExit] = await Promise.all([
    until(`pgrep -x kube-proxy | grep -vx ${proxy}`),
    until(`pgrep -P ${shim} -xf 'sleep 9999' | grep -vx ${pid}`),
  ]);
  return { frozen, lostExit };
}

test('with every port flooded, a frozen program and a lost exit are mended, and nothing else is touched', async () => {
  await eventually(() => lab.apply(...['quiet', 'flooded'].map((name) => busyboxPod(name, 'exec sleep 9999'))));
  await lab.kubectl('wait --for=condition=Ready pod --all --timeout=90s');
  await untilHealthy(node);
  console.log('seconds to mend, when quiet:', await strike('quiet'));
  const { 'kube-proxy': _, ...others } = await untilHealthy(node);
  const before = await daemon();

  const ends = [await flood(stranger, await node.address(), FROM_OUTSIDE), await flood(node, '127.0.0.1', ON_LOOPBACK)];
  await eventually(async () => expect((await daemon()).descriptors).toBeGreaterThan(1500));
  console.log('flooded:', await daemon());
  console.log('seconds to mend, when flooded:', await strike('flooded'));
  const asked = performance.now();
  expect((await healthOf(node)).programs).not.toHaveLength(0);
  console.log('milliseconds for "holdfast status":', Math.round(performance.now() - asked));
  // Another caller is still served on the ports themselves.
  await node.run(
    `curl --fail --silent --insecure --noproxy '*' --max-time 30 https://127.0.0.1:${ports.daemon}/v1/hello`,
  );
  const during = await daemon();
  const sent = Object.assign({}, ...(await Promise.all(ends.map((end) => end()))));
  console.log({ before, during, sent });
  expect(Object.keys(sent).filter((target) => sent[target] > 0)).toEqual([...FROM_OUTSIDE, ...ON_LOOPBACK]);
  expect(during.pid).toBe(before.pid);
  expect(during.descriptors).toBeLessThan(5000);
  // Its unit allows it 512 MiB.
  expect(during.peak).toBeLessThan(300);

  expect(await untilHealthy(node)).toMatchObject(others);
  const restarted = (await eventsOf(node)).filter(({ action }) => action === 'restarted');
  expect(restarted.map(({ component }) => component)).toEqual(['kube-proxy', 'kube-proxy']);
  await eventually(async () => {
    const after = await daemon();
    expect(after.pid).toBe(before.pid);
    expect(after.descriptors).toBeLessThan(before.descriptors + 20);
    expect(after.memory).toBeLessThan(before.memory + 40);
    console.log({ after });
  }, PATIENCE);
});

test('a manifest at the limit of tokens is applied, one far above it is named, and the daemon outlives both', async () => {
  const { pid } = await daemon();
  const keys = times(10_000, (n) => `  key${n}: ${'x'.repeat(30)}\n`);
  const maps = times(16, (n) => `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: long${n}}\ndata:\n${keys}`);
  await node.write('/var/lib/holdfast/manifests/dense.yaml', `a: [${'1,'.repeat(4_000_000)}]`);
  await node.write('/var/lib/holdfast/manifests/long.yaml', maps);
  await eventually(() => lab.kubectl('get configmap long15'), { timeout: 120_000, interval: 2000 });
  await eventually(async () => {
    expect((await node.attempt('holdfast manifests')).stdout).toContain('dense.yaml holds more than the limit');
  });
  expect((await daemon()).pid).toBe(pid);
});
