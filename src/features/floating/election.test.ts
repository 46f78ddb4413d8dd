import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ROUTER, SimulatedLink } from '../../../test/support/simulated-link.ts';
import { SECOND } from '../../base/time.ts';

/** Runs a story on links of two, three and five nodes, each with many seeds. */
function onEachLink(story: (link: SimulatedLink, holder: string) => void, sizes = [2, 3, 5]): void {
  const property = fc.property(fc.constantFrom(...sizes), fc.integer(), (size, seed) => {
    const link = new SimulatedLink(size, seed);
    link.run(3 * SECOND + link.random() * SECOND);
    expect(link.holders).toHaveLength(1);
    story(link, link.holders[0] ?? '');
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
}

test('after a power cut the address answers within 2 s, and the node takes nothing back', () => {
  onEachLink((link, holder) => {
    link.powerOff(holder);
    link.run(2 * SECOND);
    const next = link.holders;
    expect([next.length, link.routed]).toEqual([1, next[0]]);
    link.startDaemon(holder);
    link.run(10 * SECOND, () => expect(link.holders).toEqual(next));
  });
});

test('a holder that is cut off, alone or with others, lets go within 5 s', () => {
  onEachLink((link, holder) => {
    link.apart = new Set([holder, ...link.names.filter((name) => name !== holder).slice(1)]);
    link.run(5 * SECOND);
    const next = link.names.filter((name) => !link.apart.has(name));
    link.run(15 * SECOND, () => expect(link.holders).toEqual(next));
    link.apart = new Set();
    link.run(5 * SECOND, () => expect(link.holders).toEqual(next));
  });
});

test('a frozen daemon never has a rival, and loses the address for good', () => {
  onEachLink((link, holder) => {
    link.node(holder).frozen = true;
    link.run(7 * SECOND, () => expect(link.holders.length).toBeLessThan(2));
    link.node(holder).frozen = false;
    link.run(5 * SECOND, () => expect(link.holders.map((name) => name === holder)).toEqual([false]));
  });
});

test('an eager address leaves a frozen daemon within 5.5 s, however late the kernel drops it', () => {
  onEachLink((link, holder) => {
    link.eager = true;
    link.run(3 * SECOND + link.random() * SECOND, () => expect(link.holders).toEqual([holder]));
    link.node(holder).frozen = true;
    link.run(5.5 * SECOND, () => expect(link.holders.length).toBeLessThan(2));
    expect(link.holders.map((name) => name === holder)).toEqual([false]);
  });
});

test('a restart of the daemon moves nothing', () => {
  onEachLink((link, holder) => {
    link.node(holder).election = undefined;
    link.run(2.4 * SECOND);
    link.startDaemon(holder);
    link.run(10 * SECOND, () => expect(link.holders).toEqual([holder]));
  });
});

test('without heartbeats there is still one holder, and a failover', () => {
  onEachLink((link, holder) => {
    link.firewalled = true;
    link.run(15 * SECOND, () => expect(link.holders).toEqual([holder]));
    link.powerOff(holder);
    link.run(6 * SECOND);
    expect(link.holders).toHaveLength(1);
  });
});

test('a dead router costs nothing, and a majority then does its job', () => {
  onEachLink(
    (link, holder) => {
      link.apart = new Set([ROUTER]);
      link.run(15 * SECOND, () => expect(link.holders).toEqual([holder]));
      link.powerOff(holder);
      link.run(3 * SECOND);
      expect(link.holders).toHaveLength(1);
    },
    [3, 5],
  );
});

test('an address that a stranger has is not taken', () => {
  const link = new SimulatedLink(3, 1);
  link.stranger = true;
  link.run(15 * SECOND, () => expect(link.holders).toEqual([]));
  expect(link.standingAt('node0').is).toBe('taken');
});

test('whatever happens, two hold it for less than 6 s, and calm brings one holder that the router knows', () => {
  onEachLink((link) => {
    let singleAt = link.now;
    const watch = (): void => {
      singleAt = link.holders.length < 2 ? link.now : singleAt;
      if (link.now - singleAt >= 6 * SECOND) {
        expect.fail(`${link.holders} have held it for 6 s`);
      }
    };
    for (let round = 0; round < 15; round++) {
      const name = link.names[Math.floor(link.random() * link.names.length)] ?? '';
      const faults = [
        () => link.powerOff(name),
        () => link.startDaemon(name),
        () => Object.assign(link.node(name), { frozen: !link.node(name).frozen }),
        () => Object.assign(link, { apart: new Set(link.names.filter(() => link.random() < 0.4)) }),
        () => Object.assign(link, { apart: new Set(), loss: link.random() * 0.3 }),
      ];
      faults[Math.floor(link.random() * faults.length)]?.();
      link.run(link.random() * 7 * SECOND, watch);
    }
    Object.assign(link, { apart: new Set(), loss: 0 });
    for (const name of link.names) {
      link.node(name).frozen = false;
      if (!link.node(name).election) {
        link.startDaemon(name);
      }
    }
    link.run(32 * SECOND, watch);
    expect(link.holders).toEqual([link.routed]);
  });
});
