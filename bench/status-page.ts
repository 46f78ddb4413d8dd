// The status page over a simulated cluster, in Chromium: how quick it is, and what it asks of the daemons.
import { monotonic, SECOND, sleep } from '../src/base/time.ts';
import { assess } from '../src/features/monitoring/ui/assess.ts';
import { renderSections } from '../src/features/monitoring/ui/page.ts';
import { launchChromium, shows } from '../test/support/browser.ts';
import { ago, ScriptedCluster } from '../test/support/scripted-cluster.ts';
import { printMarkdown, spread, timed } from './support/measure.ts';

const size = Number(process.argv[2] ?? 1000);
const WINDOW = 20;
const cluster = new ScriptedCluster(size);
// As many events as a daemon gives.
for (const [index, { overview, member }] of cluster.nodes.entries()) {
  overview.events = Array.from({ length: 40 }, (_, order) => {
    const message = `pod shop/web-${order} on ${member.name} was evicted`;
    return { time: ago((order * size + index) * SECOND), component: 'pods', action: 'evicted', message };
  });
}

const stop = new AbortController();
const browser = await launchChromium();
const page = await browser.newPage();
const url = await cluster.serve(stop.signal);
const start = monotonic();
await page.goto(url);
await page.locator('#verdict').waitFor();
const firstPicture = monotonic() - start;
await shows(page, '#verdict', /^Healthy$/, 120 * SECOND);
const allHeard = monotonic() - start;

let bytes = 0;
page.on(
  'response',
  (response) =>
    void response.body().then(
      ({ length }) => (bytes += length),
      () => {},
    ),
);
const [before, cpuBefore] = [{ ...cluster.asked }, process.cpuUsage()];
await sleep(WINDOW * SECOND);
const { user, system } = process.cpuUsage(cpuBefore);
const [asked, sent] = [cluster.asked.overviews - before.overviews, bytes];

const filters: number[] = [];
const flags: number[] = [];
for (const name of [1, 2, 3, 4, 5].map((back) => `worker${size - 3 - back}`)) {
  const row = page.locator('#nodes tbody', { hasText: `${name} ` });
  filters.push(await timed(() => page.fill('#filter', name).then(() => row.waitFor())));
  await page.fill('#filter', '');
  await row.waitFor({ state: 'detached' });
  cluster.setNode(name, { ready: false });
  flags.push(await timed(() => row.waitFor()));
}
await browser.close();
stop.abort();

const rounds: number[] = [];
for (const facts of Array.from({ length: 20 }, () => cluster.facts())) {
  rounds.push(await timed(async () => renderSections(assess(facts), '')));
}
printMarkdown(
  [`With ${size} nodes`, 'Figure'],
  [
    ['First picture', spread([firstPicture])],
    ['Every node heard', spread([allHeard])],
    ['A filter takes effect', spread(filters, 'ms')],
    ['A NotReady Node is on top', spread(flags)],
    ['Judging and rendering, once a second', spread(rounds, 'ms')],
    ['CPU of `holdfast ui`, without TLS', `${((user + system) / WINDOW / 1e4).toFixed(0)}%`],
    ['Daemons asked, a second', (asked / WINDOW).toFixed(0)],
    ["A worker's answer", `${(JSON.stringify(cluster.nodes.at(-1)?.overview).length / 1024).toFixed(0)} KiB`],
    ['Sent to the browser, a second', `${(sent / WINDOW / 1024).toFixed(1)} KiB`],
    ["Lists of all Nodes, and runs of validate's trials", `${cluster.asked.nodeLists} and ${cluster.asked.trials}`],
  ],
);
