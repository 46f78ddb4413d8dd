import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HeartbeatReader, seal } from './heartbeats.ts';

const [OLD, NEW] = ['b2xkIGtleQ==', 'bmV3IGtleQ=='];
const NOW = 1e12;
const heartbeat = { from: 'worker1', holds: ['192.0.2.200'], routerless: false };

test('a heartbeat counts once, under any key of the ring, and only near its time', () => {
  const reader = new HeartbeatReader();
  const packet = seal(heartbeat, [OLD], NOW);
  expect(reader.open(packet, [NEW], NOW)).toBeUndefined();
  expect(reader.open(packet, [OLD], NOW + 31_000)).toBeUndefined();
  expect(reader.open(packet, [NEW, OLD], NOW)).toMatchObject(heartbeat);
  expect(reader.open(packet, [NEW, OLD], NOW)).toBeUndefined();
  expect(reader.open(seal(heartbeat, [OLD], NOW - 1e6), [OLD], NOW - 1e6)).toMatchObject(heartbeat);
});

test('one that is changed or cut short does not', () => {
  const packet = seal(heartbeat, [OLD], NOW);
  const property = fc.property(fc.nat(packet.length - 1), fc.integer({ min: 1, max: 255 }), (at, flip) => {
    const changed = Buffer.from(packet.map((byte, index) => (index === at ? byte ^ flip : byte)));
    for (const damaged of [changed, packet.subarray(0, at)]) {
      expect(new HeartbeatReader().open(damaged, [OLD], NOW)).toBeUndefined();
    }
  });
  fc.assert(property, { seed: 1 });
});
