import { afterEach, describe, expect, it, vi } from 'vitest';
import { fakeRoot } from '../../../../test/support/updates/fake-root.ts';
import { APP_CONFIG, orderFor, SimulatedNode } from '../../../../test/support/updates/simulated-node.ts';
import { renderLayers } from '../config/render.ts';

const { disk, clock } = vi.hoisted(() => ({ disk: { isFull: (_path) => false }, clock: { now: 0 } }));

vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  const open = async (path, ...rest) => {
    const handle = await real.open(path, ...rest);
    const write = handle.writeFile.bind(handle);
    const full = Object.assign(new Error('ENOSPC: no space left on device, write'), { code: 'ENOSPC' });
    handle.writeFile = (data) => (disk.isFull(path) ? Promise.reject(full) : write(data));
    return handle;
  };
  return { ...real, open };
});

vi.mock('../../../base/time.ts', async (original) => ({
  ...(await original()),
  monotonic: () => clock.now,
  sleep: async (duration) => {
    clock.now += duration;
  },
}));

afterEach(() => {
  disk.isFull = () => false;
});

const file = (contents) => ({ files: [{ path: APP_CONFIG, contents }] });
const RESTART = { disruption: [{ path: APP_CONFIG, restart: ['app.service'] }] };

/** Goes from an old config to this one. As in the daemon, an update that cannot keep its journal is taken up again. */
async function update(config, isFull) {
  disk.isFull = () => false;
  const node = new SimulatedNode(fakeRoot());
  await node.apply({ ...file('old'), ...RESTART });
  node.memory.commands = [];
  const target = renderLayers('worker', [config], {});
  const order = { ...orderFor(target, 'under-test'), healthTimeoutSeconds: 30 };
  disk.isFull = (path) => node.isUp && isFull(path);
  for (let passes = 0; passes < 10; passes++, clock.now += 4000) {
    const result = await node.obey(order, target).catch((error) => void expect(error.code).toBe('ENOSPC'));
    if (result) {
      return { ...result, node };
    }
  }
  throw new Error('the update does not end');
}

describe.each([
  { name: 'an update with a restart', config: { ...file('new'), ...RESTART }, ends: 'Done', restarts: 1 },
  { name: 'new kernel arguments', config: { ...file('new'), kernelArguments: ['nosmt'] }, ends: 'Done', restarts: 0 },
  { name: 'a bad config', config: { ...file('bad'), ...RESTART }, ends: 'RolledBack', restarts: 2 },
])('$name', ({ config, ends, restarts }) => {
  it.each([0, 10])('ends the same, whichever write finds the disk full, and for %i s more', async (seconds) => {
    let writes = 0;
    const { node: undisturbed } = await update(config, () => ++writes < 0);
    expect(writes).toBeGreaterThan(8);
    for (let first = 1; first <= writes; first++) {
      let [seen, until] = [0, 0];
      const { outcome, message, node } = await update(config, () => {
        until = ++seen === first ? clock.now + seconds * 1000 : until;
        return seen === first || clock.now < until;
      });
      const where = `from write ${first}: ${message}`;
      expect([outcome, node.memory.loaded], where).toEqual([ends, ends === 'Done' ? 'new' : 'old']);
      expect(
        node.memory.commands.filter((command) => command.startsWith('restart')),
        where,
      ).toHaveLength(restarts);
      expect(node.memory.reboots, where).toBe(undisturbed.memory.reboots);
    }
  });
});

it('gives up on a file that never finds room, after the health time-out', async () => {
  const started = clock.now;
  const config = { files: [{ path: APP_CONFIG, contents: 'old' }, { path: '/etc/large' }], ...RESTART };
  const { outcome, message, node } = await update(config, (path) => path.includes('.large'));
  expect([outcome, node.root.read('/etc/large')]).toEqual(['RolledBack', undefined]);
  expect(message).toContain('cannot write /etc/large: ENOSPC: no space left on device');
  expect(clock.now - started).toBe(30_000);
});
