import { setMaxListeners } from 'node:events';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { request } from '../../src/base/clients/http.ts';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { Analysis } from '../../src/features/explain/analysis.ts';
import { renderPage } from '../../src/features/explain/page.ts';
import { claimOf } from '../../src/runtime/disruption.ts';
import { launchChromium, shows } from '../support/browser.ts';
import { ago, poolOf, ScriptedCluster } from '../support/scripted-cluster.ts';

const stop = new AbortController();
setMaxListeners(100, stop.signal);
const PHONE = { viewport: { width: 360, height: 740 } };
let browser: Browser;

beforeAll(async () => {
  browser = await launchChromium();
}, MINUTE);

afterAll(async () => {
  await browser?.close();
  stop.abort();
});

async function open(
  cluster: ScriptedCluster,
  options: BrowserContextOptions = {},
  signal = stop.signal,
): Promise<Page> {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, ...options });
  const page = await context.newPage();
  await page.goto(await cluster.serve(signal));
  await page.getByText('nodes healthy').waitFor();
  return page;
}

/** Whatever reaches beyond the right edge of the window. It runs in the browser. */
const TOO_WIDE = `[...document.body.querySelectorAll('*')]
  .filter((node) => node.getBoundingClientRect().right > innerWidth).map((node) => node.outerHTML.slice(0, 80))`;

/** The least WCAG contrast of any text against what is behind it. It runs in the browser. */
const LEAST_CONTRAST = `(() => {
  const luminance = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => {
    const { backgroundColor } = getComputedStyle(node);
    return backgroundColor === 'rgba(0, 0, 0, 0)' ? behind(node.parentElement) : backgroundColor;
  };
  return Math.min(...[...document.body.querySelectorAll('*')].map((node) => {
    const ratio = luminance(getComputedStyle(node).color) / luminance(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
})()`;

/** A bad flag on a server, a drained worker, pods with nowhere to go, and a roll-out at its second node. */
function troubled(): ScriptedCluster {
  const cluster = new ScriptedCluster(6);
  const line = 'Error: unknown flag: --event-tl';
  const reason = `it ended 6 times in a row, and last exited with code 1: ${line}`;
  cluster.setProgram('server3', 'kube-apiserver', { phase: 'crash-looping', reason, log: [line], failures: 6 });
  cluster.node('server3').overview.events = [2, 3, 4, 5, 6].map((count) => {
    const message = `kube-apiserver exited with code 1 (${count} exits in a row)`;
    return { time: ago((60 - 9 * count) * SECOND), component: 'kube-apiserver', action: 'exited', message };
  });
  cluster.setNode('worker1', { cordoned: true });
  const why = '0/6 nodes are available: 1 node(s) were unschedulable, 5 Insufficient memory. preemption: no victims';
  const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: why } as const];
  cluster.pending = [
    { metadata: { name: 'db-0', namespace: 'shop' }, status: { conditions } },
    { metadata: { name: 'just-made', namespace: 'shop' } },
  ];
  const nodes = [{ name: 'worker2', state: 'Draining', waitingFor: 'the budget shop/web' }];
  cluster.pools = [poolOf('master', 3), poolOf('worker', 3, { updatedMachineCount: 1, nodes })];
  const holder = claimOf('a', { purpose: 'roll-out', server: 'server1', nodes: ['worker2'] });
  cluster.node('server1').overview.status.disruption = { holder };
  return cluster;
}

test('a wrong Host, a wrong secret and a write are refused, and nobody is asked meanwhile', async () => {
  const cluster = new ScriptedCluster(3);
  const url = await cluster.serve(stop.signal);
  expect((await request({ url })).status).toBe(200);
  expect((await request({ url, headers: { host: 'localhost:9999' } })).status).toBe(200);
  expect((await request({ url, headers: { host: 'localhost.example.com' } })).status).toBe(403);
  expect((await request({ url: new URL('/', url) })).status).toBe(403);
  expect((await request({ url: new URL('/wrong/updates', url) })).status).toBe(403);
  expect((await request({ url, method: 'POST' })).status).toBe(405);
  expect(cluster.asked).toEqual({ overviews: 0, trials: 0, nodeLists: 0 });
});

test.concurrent("it follows faults live, keeps the keyboard's place, and shows a node's text as text", async () => {
  const cluster = new ScriptedCluster(5);
  const page = await open(cluster);
  const complaints: string[] = [];
  page.on('console', (message) => complaints.push(message.text()));
  await shows(page, '#verdict', /^Healthy$/);
  expect(await page.title()).toBe('Healthy · shop');
  await page.keyboard.press('Tab');
  const reason = '<b id="bold">flag</b> & "more"';
  cluster.setProgram('server2', 'kubelet', { phase: 'restarting', reason, planned: true });
  await shows(page, '#summary', /^Restarting as planned.*No faults/s);
  cluster.setNode('worker2', { ready: false });
  await shows(page, '#summary', /^Not healthy\s+3 of 5 nodes healthy/);
  await shows(page, '#nodes', /Disk, 1 h\s+worker2.*NotReady/);
  expect(await page.locator('#nodes').innerText()).toContain(reason);
  expect(await page.locator('#bold').count()).toBe(0);
  cluster.apiIsDown = true;
  await shows(page, '#rollouts', /when the API last answered/);
  expect(await page.locator(':focus').getAttribute('id')).toBe('findings');
  expect(complaints).toEqual([]);
  await page.context().close();
});

test.concurrent('a page that hears nothing says so wherever it is scrolled, and recovers by itself', async () => {
  const cluster = new ScriptedCluster(30);
  const ended = new AbortController();
  const page = await open(cluster, PHONE, ended.signal);
  await page.evaluate('scrollTo(0, 2000)');
  // As a tunnel that has stalled: requests are neither answered nor refused.
  const held: (() => Promise<void>)[] = [];
  await page.route(/updates/, (route) => void held.push(() => route.continue()));
  await page.getByRole('alert').waitFor({ timeout: 7 * SECOND });
  expect((await page.getByRole('alert').boundingBox())?.y).toBeGreaterThanOrEqual(0);
  expect(await page.evaluate('scrollY')).toBeGreaterThan(1000);
  expect(await page.locator('#verdict').isVisible()).toBe(false);
  expect(await page.title()).toBe('Out of date · shop');
  await Promise.all(held.map((release) => release()));
  await page.unroute(/updates/);
  await page.locator('#verdict').waitFor();
  ended.abort();
  await shows(page, '#lost', /^Out of date since .*does not answer/);
  await page.context().close();
});

test.concurrent('it says why, when the command is there and the cluster is not', async () => {
  const cluster = new ScriptedCluster(3);
  const page = await open(cluster);
  cluster.rosterError = 'members.json is damaged';
  await shows(page, '#lost', /members.json is damaged/);
  await page.context().close();
});

test.concurrent('one look shows what is out of service, what waits and what is ageing, also on a phone and in the dark', async () => {
  const page = await open(troubled(), { viewport: { width: 1280, height: 1040 } });
  await shows(page, '#cards', /1 pod\s+Cordoned: worker1.*3 hours ago.*has left.*In 200 days.*212.0 MiB\s+10% of 2.0/s);
  await shows(
    page,
    '#findings',
    /^fault kube-apiserver: .* on server3\s+Error: unknown flag.*placed: shop\/db-0\s.*memory\.\n/s,
  );
  await shows(page, '#rollouts', /held by server1.*worker updating 1 of 3 nodes\s+worker2: Draining/s);
  await shows(page, '#events tbody tr >> nth=0', /5 times since .*6 exits in a row/);
  expect((await page.locator('#nodes').innerText()).match(/\d+ (failure|restart)/g)).toEqual(['6 failure']);
  expect(await page.locator('#nodes svg').count()).toBe(18);
  await page.screenshot({ path: '.cache/screenshots/desktop.png' });
  expect(await page.evaluate(LEAST_CONTRAST)).toBeGreaterThan(4.5);
  await page.setViewportSize(PHONE.viewport);
  await page.emulateMedia({ colorScheme: 'dark' });
  await page.screenshot({ path: '.cache/screenshots/phone.png', fullPage: true });
  expect(await page.evaluate(LEAST_CONTRAST)).toBeGreaterThan(4.5);
  expect(await page.evaluate(TOO_WIDE)).toEqual([]);
  await page.context().close();
});

test.concurrent('of 1,000 nodes those in trouble are on top, the keyboard finds any, and a seventh tab loads', async () => {
  const cluster = new ScriptedCluster(1000);
  cluster.setNode('worker997', { ready: false });
  const page = await open(cluster);
  await shows(page, '#nodes', /Disk, 1 h\s+worker997.*And 900 more nodes/s);
  await page.keyboard.press('/');
  await page.keyboard.insertText('kubelet  Server2');
  await shows(page, '#nodes', /Disk, 1 h\s+server2(?!.*(server3|worker))/s);
  await shows(page, '#events', /happened\s+[\d :-]+\s+server2\s+kubelet\s+started kubelet\s*$/);
  await page.keyboard.insertText(' nowhere');
  await shows(page, '#nodes', /^No matches/);
  await shows(page, '#events', /^No matches/);
  expect(cluster.asked).toMatchObject({ nodeLists: 1 });
  const url = await new ScriptedCluster(3).serve(stop.signal);
  await page.goto(url);
  for (let tabs = 1; tabs < 7; tabs++) {
    const tab = await page.context().newPage();
    await tab.goto(url);
    await tab.locator('#verdict').waitFor();
  }
  await page.context().close();
});

test("explain's page fits a phone", async () => {
  const line = `Jan 01 10:00:00 server1.${'example.'.repeat(6)}org kube-apiserver[7]: Error: unknown flag: --${'x'.repeat(90)}`;
  const page = await browser.newPage(PHONE);
  await page.setContent(renderPage(new Analysis().add('journal', line).finish()));
  await page.screenshot({ path: '.cache/screenshots/explain-phone.png', fullPage: true });
  expect((await page.locator('td pre').first().boundingBox())?.width).toBeGreaterThan(280);
  expect(await page.evaluate(TOO_WIDE)).toEqual([]);
  await page.close();
});
