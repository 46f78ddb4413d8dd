// The idle daemon beside that of the last release: two clusters of a server and a worker, in one lab, at the same time.
import { dirname, join } from 'node:path';
import { SECOND } from '../src/base/time.ts';
import { buildRelease, RELEASE_0_1 } from '../test/support/earlier-release.ts';
import { withLab } from '../test/support/lab.ts';
import { rates, readEachMinute } from './daemon-load/usage.ts';
import { median, printMarkdown } from './support/measure.ts';

/** Past the first backup, and the collection of the start's garbage. */
const SETTLING = 80 * SECOND;
const MINUTES = Number(process.argv[2] ?? 5);
const NODES = { server1: 'Server', blank1: 'Server, 0.1', worker1: 'Worker', blank2: 'Worker, 0.1' };

const earlier = join(dirname(await buildRelease(RELEASE_0_1)), '../dist');
await withLab({ servers: 1, workers: 1, blank: 2 }, async (lab) => {
  const holdfast = `${process.execPath} ${await lab.share(earlier)}/cli.js`;
  const { token } = await lab.node('blank1').json<{ token: string }>(`${holdfast} init --json`);
  await lab.node('blank2').run(`${holdfast} join ${token}`);
  const rows = Object.entries(NODES).map(async ([name, label]) => {
    const readings = await readEachMinute(lab.node(name), SETTLING, MINUTES);
    const cpu = rates(readings, 'cpuTicks');
    return [
      label,
      ...(['daemon', 'balancer'] as const).map((process) => median(readings.map((each) => each[process])).toFixed(1)),
      (cpu.reduce((sum, value) => sum + value) / cpu.length).toFixed(2),
      cpu.map((value) => value.toFixed(2)).join(', '),
    ];
  });
  printMarkdown(['Node', 'Daemon, MiB', 'Balancer, MiB', 'CPU %, mean', 'Each minute'], await Promise.all(rows));
});
