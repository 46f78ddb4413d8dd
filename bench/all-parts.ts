// The idle daemon with every part in use, beside a bare Node of its own version.
import { join } from 'node:path';
import { MINUTE, SECOND } from '../src/base/time.ts';
import { BUSYBOX_IMAGE } from '../src/features/components/sources/conda.ts';
import { packageRoot } from '../src/lab/layout.ts';
import { helmObject, packChart, SHOWS_VALUES } from '../test/support/charts.ts';
import { eventually } from '../test/support/eventually.ts';
import { withLab } from '../test/support/lab.ts';
import { rates, readEachMinute } from './daemon-load/usage.ts';
import { median, printMarkdown } from './support/measure.ts';

/** Past the first backup, and the collection of the start's garbage. */
const SETTLING = 60 * SECOND;
const MINUTES = Number(process.argv[2] ?? 5);
const config = {
  ingress: { enabled: true },
  loadBalancer: { addresses: ['192.168.240.200-209'] },
  registries: { 'registry.example.org': { mirrors: ['mirror.example.org'] } },
};

await withLab({ servers: 1, workers: 1, config }, async (lab) => {
  const server = lab.node('server1');
  const chart = await lab.share(join(packageRoot(), 'examples/guestbook'));
  const chartContent = (await packChart({ 'templates/values.yaml': SHOWS_VALUES })).toString('base64');
  await eventually(() => lab.apply(helmObject('HelmChart', 'demo', { chartContent })));
  await server.run(`helm install guestbook ${chart} --wait --set image=${BUSYBOX_IMAGE}`);
  await eventually(() => server.run('holdfast validate'), { timeout: 2 * MINUTE });
  const rows = ['server1', 'worker1'].map(async (name) => {
    const readings = await readEachMinute(lab.node(name), SETTLING, MINUTES);
    const memory = (['daemon', 'bare'] as const).map((each) => median(readings.map((reading) => reading[each])));
    const held = await lab.node(name).run('ip -oneline address | grep -c 192.168.240.20 || true');
    const cpu = rates(readings, 'cpuTicks').map((value) => value.toFixed(2));
    return [name, held, ...memory.map((value) => value.toFixed(1)), cpu.join(', ')];
  });
  printMarkdown(
    ['Node', 'Addresses held', 'Daemon, MiB', 'Bare Node, MiB', 'CPU %, each minute'],
    await Promise.all(rows),
  );
});
