// The limits of size and rate that the manual states for holdfast's ports, just below and far above.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import dns from 'dns-packet';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { request } from '../../../src/base/clients/http.ts';
import { shareHttpPort } from '../../../src/base/http-port.ts';
import { MiB } from '../../../src/base/input.ts';
import { framed } from '../../../src/features/names/relay.ts';
import { serveNames } from '../../../src/features/names/server.ts';
import { buildZone } from '../../../src/features/names/zone.ts';
import { dispatcher } from '../../../src/runtime/routes/peer-server.ts';
import { handle, route } from '../../../src/runtime/routes/route.ts';

const word = route({ method: 'POST', path: '/word', allow: 'anyone', request: z.string(), answer: z.object({}) });

/** Port 6440 without its TLS, and with a clock that moves only when told. Gives the status of a request of a size. */
async function daemonPort(caller: string): Promise<(bytes: number) => Promise<number>> {
  vi.useFakeTimers({ toFake: ['performance'] });
  // No caller shows a key here, so a member that has none stands for all of them.
  const context = { members: { list: caller === 'member' ? [{ name: 'a' }] : [] }, parts: [] };
  const server = createServer(dispatcher(context as never, [handle(word, async () => ({}))]));
  shareHttpPort(server, { total: 8, each: 8 });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    vi.useRealTimers();
    server.close().closeAllConnections();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/word`;
  return async (bytes) => (await request({ url, method: 'POST', body: `"${'x'.repeat(bytes - 2)}"` })).status;
}

test.each([
  { caller: 'stranger', size: 64 * 1024, burst: 30, perSecond: 5 },
  { caller: 'member', size: MiB, burst: 500, perSecond: 100 },
])("a $caller's size and rate", async ({ caller, size, burst, perSecond }) => {
  const send = await daemonPort(caller);
  const untilRefused = async (): Promise<number> => {
    let taken = 0;
    while (taken < 2000 && (await send(2)) !== 429) {
      taken++;
    }
    return taken;
  };
  expect(await untilRefused()).toBe(burst);
  vi.advanceTimersByTime(1000);
  expect(await untilRefused()).toBe(perSecond);
  vi.advanceTimersByTime(1000);
  expect([await send(size), await send(size + 1)]).toEqual([200, 413]);
});

const address = `127.65.${(process.pid >> 8) & 0xff}.${process.pid & 0xff}`;
const zone = buildZone('own.test', [], []);

function query(name: string, size?: number): Buffer {
  const padded = (length: number): Buffer =>
    dns.encode({
      type: 'query',
      questions: [{ name, type: 'A' }],
      additionals: [{ type: 'OPT', name: '.', options: [{ code: 12, length }] } as never],
    });
  return framed(padded(size ? size - padded(0).length : 0));
}

async function namesPort(upstream?: number): Promise<{ answered: number; dropped: number }> {
  const counters = { answered: 0, dropped: 0 };
  const relayFor = () => (upstream ? [{ address, port: upstream }] : []);
  onTestFinished(await serveNames({ address, port: 6453, zone: () => zone, counters, relayFor }));
  return counters;
}

test('a query of 1232 bytes is answered, and one of 60,000 is counted and dropped', async () => {
  const counters = await namesPort();
  for (const size of [1232, 60_000]) {
    await buffer(connect(6453, address).end(query('a.own.test', size))).catch(() => {});
  }
  expect(counters).toEqual({ answered: 1, dropped: 1 });
});

test('thousands of queries on one connection are all answered, a few in each turn of the event loop', async () => {
  const counters = await namesPort();
  const answers = buffer(connect(6453, address).end(Buffer.concat(Array(2000).fill(query('a.own.test')))));
  let mostInATurn = 0;
  while (counters.answered < 2000) {
    const before = counters.answered;
    await new Promise(setImmediate);
    mostInATurn = Math.max(mostInATurn, counters.answered - before);
  }
  const received = await answers;
  expect(received).toHaveLength(2000 * (2 + received.readUInt16BE(0)));
  expect(mostInATurn).toBeLessThan(100);
});

test('of the queries that a silent resolver leaves waiting, 256 are passed on and the rest fail at once', async () => {
  const [resolver, client] = [createSocket('udp4'), createSocket('udp4')];
  onTestFinished(() => void [resolver.close(), client.close()]);
  await once(resolver.bind(0, address), 'listening');
  await namesPort(resolver.address().port);
  // Or those that wait would be given up, and make room. With the clock stopped too, the port never pauses.
  vi.useFakeTimers({ toFake: ['setTimeout', 'performance'] });
  onTestFinished(() => void vi.runOnlyPendingTimers().useRealTimers());
  const outcomes: string[] = [];
  let note = (_: string): void => {};
  resolver.on('message', () => note('passed on'));
  client.on('message', () => note('failed'));
  while (outcomes.length < 600) {
    client.send(query('outside.test').subarray(2), 6453, address);
    outcomes.push(await new Promise<string>((resolve) => (note = resolve)));
  }
  expect([outcomes.lastIndexOf('passed on'), outcomes.indexOf('failed')]).toEqual([255, 256]);
});
