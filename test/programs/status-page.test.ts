import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { request } from '../../src/base/clients/http.ts';
import { servePage } from '../../src/features/monitoring/ui/server.ts';
import type { ClusterView, NodeView } from '../../src/features/monitoring/ui/survey.ts';
import { PROGRAM_NAMES } from '../../src/model/program.ts';
import { claimOf } from '../../src/runtime/disruption.ts';
import { launchChromium } from '../support/browser.ts';
import { eventually } from '../support/eventually.ts';

function nodeOf(name: string, trouble?: { phase: string; reason: string }): NodeView {
  const role = name.startsWith('server') ? 'server' : 'worker';
  const programs = PROGRAM_NAMES.slice(role === 'server' ? 0 : 4).map((program) => {
    return { name: program, phase: 'ready', reason: '', restarts: 0, log: [], ...(program === 'kubelet' && trouble) };
  });
  const problems = trouble && [{ severity: 'fault', message: 'there is no room left in /tmp', fix: 'Make room.' }];
  const status = { versions: { kubernetes: '1.34.3' }, leading: false, lostContainers: [], programs, problems };
  const message = trouble?.reason ?? 'started kubelet';
  const events = [{ time: '2026-01-01T10:00:00Z', component: 'kubelet', action: 'started', message }];
  return {
    name,
    role,
    address: '192.0.2.1',
    gossip: 'alive',
    silence: undefined,
    overview: { status, findings: [], events },
  };
}

function clusterOf(size: number): ClusterView {
  const nodes = Array.from({ length: size }, (_, index) => nodeOf(index === 0 ? 'server1' : `worker${index}`));
  const counts = { readyMachineCount: size, unavailableMachineCount: 1, degradedMachineCount: 0 };
  const status = { machineCount: size, updatedMachineCount: Math.floor(size / 3), ...counts };
  const pools = [{ metadata: { name: 'worker' }, status }];
  return {
    clusterName: 'shop',
    seenFrom: 'server1',
    time: '2026-01-01T10:00:00Z',
    nodes,
    pools,
    apiProblem: undefined,
  };
}

const stop = new AbortController();
let view = clusterOf(3);
let surveys = 0;
let url = '';
let served: Promise<void>;
let browser: Browser;

beforeAll(async () => {
  const survey = async (): Promise<ClusterView> => {
    surveys++;
    return view;
  };
  url = await new Promise((onListening) => {
    served = servePage({ port: 0, survey, signal: stop.signal, onListening });
  });
  browser = await launchChromium();
}, 60_000);

afterAll(async () => {
  await browser?.close();
  stop.abort();
  await served;
});

async function open(colorScheme: 'light' | 'dark' = 'light', width = 1280): Promise<Page> {
  const page = await browser.newPage({ colorScheme, viewport: { width, height: 900 } });
  await page.goto(url);
  await page.getByText('nodes healthy').waitFor();
  return page;
}

test('a wrong Host, a wrong secret and a write are refused, and nobody is asked meanwhile', async () => {
  expect((await request({ url })).status).toBe(200);
  expect((await request({ url, headers: { host: 'localhost:9999' } })).status).toBe(200);
  expect((await request({ url, headers: { host: 'localhost.example.com' } })).status).toBe(403);
  expect((await request({ url: new URL('/', url) })).status).toBe(403);
  expect((await request({ url: new URL('/wrong/updates', url) })).status).toBe(403);
  expect((await request({ url, method: 'POST' })).status).toBe(405);
  expect(surveys).toBe(0);
});

test("it follows a fault live, keeps the keyboard's place, and shows a node's text as text", async () => {
  const page = await open();
  const complaints: string[] = [];
  page.on('console', (message) => complaints.push(message.text()));
  await page.keyboard.press('Tab');
  await page.keyboard.press('Tab');
  const reason = '<b id="bold">flag</b> & "more"';
  const nodes = [nodeOf('server1'), nodeOf('worker1'), nodeOf('worker2', { phase: 'crash-looping', reason })];
  view = { ...view, nodes, apiProblem: 'nothing is listening there' };
  await page.getByText('API down', { exact: true }).waitFor();
  expect(await page.locator('#nodes tbody').first().innerText()).toMatch(/^worker2.*crash-looping/s);
  expect(await page.locator('#nodes').innerText()).toContain(reason);
  expect(await page.locator('#findings').innerText()).toMatch(/kubelet is crash-looping on worker2/);
  expect(await page.locator('#findings').innerText()).toMatch(/no room left in \/tmp on worker2\s+Make room/);
  expect(await page.locator('#bold').count()).toBe(0);
  expect(await page.locator(':focus').getAttribute('id')).toBe('findings');
  expect(complaints).toEqual([]);
  await page.close();
});

test('it names the holder of the disruption lock, for as long as a server that answers does', async () => {
  const server = nodeOf('server1');
  const holder = claimOf('a', { purpose: 'removal', server: 'server1', nodes: ['<i>worker2</i>'] });
  const overview = server.overview && {
    ...server.overview,
    status: { ...server.overview.status, disruption: { holder } },
  };
  view = { ...clusterOf(3), nodes: [{ ...server, overview }] };
  const page = await open();
  const line = page.getByText('held by server1 for the removal of <i>worker2</i>');
  await line.waitFor();
  view = { ...view, nodes: [{ ...server, overview, silence: 'it does not answer' }] };
  await page.getByText('no answer', { exact: true }).waitFor();
  expect(await line.count()).toBe(0);
  await page.close();
});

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

test.each(['light', 'dark'] as const)(
  '300 nodes in %s: trouble is on top, and the keyboard finds any node',
  async (scheme) => {
    const large = clusterOf(300);
    const dead = { ...nodeOf('worker300'), gossip: 'dead', silence: 'it does not answer' };
    view = {
      ...large,
      nodes: [...large.nodes.slice(0, -2), nodeOf('worker299', { phase: 'starting', reason: '' }), dead],
    };
    const page = await open(scheme);
    await page.getByText('298 of 300 nodes healthy').waitFor();
    await page.screenshot({ path: `.cache/screenshots/300-${scheme}.png` });
    expect(await page.locator('#nodes tbody').nth(1).innerText()).toMatch(/^worker300.*no answer/s);
    expect(await page.evaluate(LEAST_CONTRAST)).toBeGreaterThan(4.5);
    await page.keyboard.type('/worker217');
    expect(await page.locator('#nodes tbody:visible').allInnerTexts()).toEqual([expect.stringContaining('worker217')]);
    await page.close();
  },
);

test('it fits a phone, and says so when the command has ended', async () => {
  view = clusterOf(3);
  const page = await open('light', 390);
  await page.screenshot({ path: '.cache/screenshots/phone.png' });
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(390);
  stop.abort();
  await eventually(async () => expect(await page.getByRole('alert').innerText()).toContain('out of date'));
});
