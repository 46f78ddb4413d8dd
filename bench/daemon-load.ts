// The daemon's memory and CPU on a server and a worker: idle, then with 1,000 more Nodes and gossip members.
import { rm } from 'node:fs/promises';
import { loadavg } from 'node:os';
import { build } from 'esbuild';
import { waitFor } from '../src/base/retry.ts';
import { formatDuration, MINUTE, SECOND, sleep } from '../src/base/time.ts';
import type { MemberRow } from '../src/features/gossip/routes.ts';
import { paths } from '../src/model/paths.ts';
import type { ClusterRecord } from '../src/runtime/state.ts';
import { type TestLab, withLab } from '../test/support/lab.ts';
import { type Reading, rates, startMeter } from './daemon-load/usage.ts';
import { median, printMarkdown, timed } from './support/measure.ts';

const CROWD = 1000;
const SAMPLES = 5;
/** Each holds every recurring chore once. */
const IDLE_WINDOW = MINUTE;
const CROWD_WINDOW = 4 * SECOND;
const SETTLING = 30 * SECOND;
const NODES = ['server1', 'worker1'];
const CROWD_RANGE = '198.18.0.0/20';
const CROWD_FILE = '/tmp/crowd.json';
const HELPERS = '.cache/daemon-load';
const HEADER = [
  'Load',
  'Node',
  'Bare Node, MiB',
  'Daemon, MiB',
  'Its peak so far',
  'Balancer, MiB',
  'CPU %, median (range)',
  'CPU %, mean',
  'From the API, KiB/s',
];

function describe(node: string, readings: readonly Reading[]): string[] {
  const later = readings.slice(1);
  const bare = median(later.map((reading) => reading.bare));
  const beside = (process: 'daemon' | 'balancer'): string => {
    const size = median(later.map((reading) => reading[process]));
    return `${size.toFixed(1)} (${(size / bare).toFixed(2)} times)`;
  };
  const cpu = rates(readings, 'cpuTicks');
  const mean = (values: readonly number[]): number => values.reduce((sum, value) => sum + value) / values.length;
  return [
    node,
    bare.toFixed(1),
    beside('daemon'),
    Math.max(...later.map((reading) => reading.daemonPeak)).toFixed(0),
    beside('balancer'),
    `${median(cpu).toFixed(2)} (${Math.min(...cpu).toFixed(2)} to ${Math.max(...cpu).toFixed(2)})`,
    mean(cpu).toFixed(2),
    node.startsWith('server') ? '' : (mean(rates(readings, 'apiBytes')) / 1024).toFixed(2),
  ];
}

async function measure(meters: readonly (() => Promise<Reading>)[], load: string, window: number): Promise<string[][]> {
  const rows = meters.map(async (read, index) => {
    const readings = [await read()];
    while (readings.length <= SAMPLES) {
      await sleep(window);
      readings.push(await read());
    }
    return [load, ...describe(NODES[index] ?? '', readings)];
  });
  return Promise.all(rows);
}

async function addCrowd(lab: TestLab, helpers: string): Promise<void> {
  const [server, blank] = [lab.node('server1'), lab.node('blank1')];
  const { id, gossipKeys } = await server.json<ClusterRecord>(`cat ${paths.state}/cluster.json`);
  await blank.run(`ip route add local ${CROWD_RANGE} dev lo`);
  const addresses = await Promise.all(NODES.map((name) => lab.node(name).address()));
  for (const name of NODES) {
    await lab.node(name).run(`ip route add ${CROWD_RANGE} via ${await blank.address()}`);
  }
  const args = [CROWD_FILE, String(CROWD), id, gossipKeys[0] ?? '', ...addresses];
  await blank.run(['systemd-run', process.execPath, `${helpers}/crowd.mjs`, ...args]);
  const members = await waitFor({ what: 'the crowd', timeout: MINUTE }, async () => {
    const { stdout } = await blank.attempt(['cat', CROWD_FILE]);
    return stdout.endsWith(']') && stdout;
  });
  await server.write(CROWD_FILE, members);
  await server.run([process.execPath, `${helpers}/api.mjs`, 'enrol', CROWD_FILE]);
  await awaitCrowd(lab);
}

/** The leading server gives each new member a record, a role and a binding, which goes on after all have joined. */
async function awaitRecords(lab: TestLab): Promise<void> {
  await waitFor({ what: "the crowd's records", timeout: 5 * MINUTE, interval: 2 * SECOND }, async () => {
    const counts = await lab.kubectl('get machineconfigpools --output=jsonpath={..status.machineCount}');
    return counts.split(' ').reduce((sum, count) => sum + Number(count), 0) === CROWD + NODES.length;
  });
}

async function awaitCrowd(lab: TestLab): Promise<void> {
  for (const name of NODES) {
    await waitFor({ what: `${name} to list the crowd`, timeout: MINUTE, interval: SECOND }, async () => {
      const { members } = await lab.node(name).json<{ members: MemberRow[] }>('holdfast members --json');
      return (
        members.filter(({ role, state }) => role !== 'unknown' && state === 'alive').length === CROWD + NODES.length
      );
    });
  }
}

await rm(HELPERS, { recursive: true, force: true });
await build({
  entryPoints: ['bench/daemon-load/crowd.ts', 'bench/daemon-load/api.ts'],
  outdir: HELPERS,
  outExtension: { '.js': '.mjs' },
  bundle: true,
  format: 'esm',
  platform: 'node',
});
await withLab({ servers: 1, workers: 1, blank: 1, config: { podRange: '10.64.0.0/12' } }, async (lab) => {
  const helpers = await lab.share(HELPERS);
  const meters = await Promise.all(NODES.map((name) => startMeter(lab.node(name))));
  await sleep(SETTLING);
  const rows = await measure(meters, 'Idle', IDLE_WINDOW);
  try {
    const joining = await timed(() => addCrowd(lab, helpers));
    console.log(`${CROWD} nodes were enrolled, and listed alive by both daemons, in ${formatDuration(joining)}.`);
    console.log(`All had a record after ${formatDuration(await timed(() => awaitRecords(lab)))} more.`);
    const seconds = String((SAMPLES * CROWD_WINDOW) / SECOND);
    const [beating] = await Promise.all([
      measure(meters, `${CROWD} nodes, all with heartbeats`, CROWD_WINDOW),
      lab.node('server1').run([process.execPath, `${helpers}/api.mjs`, 'beat', CROWD_FILE, seconds]),
    ]);
    rows.push(...beating, ...(await measure(meters, `${CROWD} nodes, quiet`, CROWD_WINDOW)));
    await awaitCrowd(lab);
  } finally {
    console.log(`Load average: ${loadavg().map((load) => load.toFixed(1))}\n`);
    printMarkdown(HEADER, rows);
  }
});
