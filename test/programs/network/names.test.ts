import { createSocket } from 'node:dgram';
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { connect } from 'node:net';
import dns from 'dns-packet';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type NameCounters, serveNames } from '../../../src/features/names/server.ts';
import { buildZone, type NamedNode } from '../../../src/features/names/zone.ts';

const origin = 'internal.test.k8s.local';
// An address of loopback that is this run's own, so that the usual port is free.
const address = `127.64.${(process.pid >> 8) & 0xff}.${process.pid & 0xff}`;
const port = 6453;
const servers = Array.from(
  { length: 40 },
  (_, n): NamedNode => ({ name: `s${n}`, role: 'server', address: `10.0.0.${n}` }),
);
const zone = buildZone(origin, servers, []);
const counters: NameCounters = { answered: 0, dropped: 0 };
const resolver = new Resolver({ timeout: 2000, tries: 1 });
let stop: () => void;

beforeAll(async () => {
  stop = await serveNames({ address, port, zone: () => zone, counters, relayFor: () => [] });
  resolver.setServers([`${address}:${port}`]);
});
afterAll(() => stop());

test('c-ares gets addresses, falls back to TCP for a long answer, and tells the three kinds of "no" apart', async () => {
  expect(await resolver.resolve4(`s7.${origin}`)).toEqual(['10.0.0.7']);
  expect(await resolver.resolve4(`api.${origin}`)).toHaveLength(40);
  await expect(resolver.resolve6(`s7.${origin}`)).rejects.toMatchObject({ code: 'ENODATA' });
  await expect(resolver.resolve4(`nobody.${origin}`)).rejects.toMatchObject({ code: 'ENOTFOUND' });
  await expect(resolver.resolve4('example.test')).rejects.toMatchObject({ code: 'EREFUSED' });
});

test("a caller that is relayed gets another server's answers, and a failure when that server is gone", async () => {
  const outside = buildZone('outside.test', servers, []);
  const stopOutside = await serveNames({ address, port: port + 1, zone: () => outside, counters, relayFor: () => [] });
  const upstreams = [port + 3, port + 1].map((each) => ({ address, port: each }));
  const stopRelay = await serveNames({
    address,
    port: port + 2,
    zone: () => zone,
    counters,
    relayFor: () => upstreams,
  });
  onTestFinished(stopRelay);
  const client = new Resolver({ timeout: 2000, tries: 1 });
  client.setServers([`${address}:${port + 2}`]);
  expect(await client.resolve4('s7.outside.test')).toEqual(['10.0.0.7']);
  expect(await client.resolve4('api.outside.test')).toHaveLength(40);
  stopOutside();
  await expect(client.resolve4('s8.outside.test')).rejects.toMatchObject({ code: 'ESERVFAIL' });
  expect(await client.resolve4(`s1.${origin}`)).toEqual(['10.0.0.1']);
});

test('a bad packet is counted and dropped', async () => {
  const socket = createSocket('udp4');
  await new Promise((resolve) => socket.send('not a query', port, address, resolve));
  socket.close();
  expect(await resolver.resolve4(`s1.${origin}`)).toEqual(['10.0.0.1']);
  expect(counters.dropped).toBe(1);
});

test('queries sent together over TCP are all answered', async () => {
  const query = dns.streamEncode({ type: 'query', questions: [{ name: `s2.${origin}`, type: 'A' }] });
  const socket = connect(port, address).end(Buffer.concat([query, query]));
  const chunks: Buffer[] = [];
  socket.on('data', (chunk) => chunks.push(chunk));
  await once(socket, 'close');
  const received = Buffer.concat(chunks);
  expect(dns.streamDecode(received.subarray(received.length / 2))?.answers).toMatchObject([{ data: '10.0.0.2' }]);
});
