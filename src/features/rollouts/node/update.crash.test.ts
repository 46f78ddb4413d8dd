import { afterEach, describe, expect, it, vi } from 'vitest';
import { fakeRoot } from '../../../../test/support/updates/fake-root.ts';
import {
  forgetDisk,
  type Image,
  type Loss,
  onDiskChange,
  restoreImage,
  takeImage,
} from '../../../../test/support/updates/recording-disk.ts';
import { APP_CONFIG, type Memory, orderFor, SimulatedNode } from '../../../../test/support/updates/simulated-node.ts';
import { renderLayers } from '../config/render.ts';
import type { ConfigSpec } from '../resources/machine-config.ts';

vi.mock('node:fs/promises', async (original) => {
  const { recording } = await import('../../../../test/support/updates/recording-disk.ts');
  return recording(await original());
});

afterEach(forgetDisk);

const LOSSES: readonly Loss[] = ['kill', 'power cut', 'power cut that keeps names'];

/** Every path with its mode and content, apart from holdfast's own state and the kernel's. */
function flatten(image: Image, path = ''): Record<string, string> {
  if (image.type !== 'folder') {
    return { [path]: image.type === 'link' ? image.target : `${image.mode.toString(8)} ${image.text}` };
  }
  const children = Object.entries(image.entries).filter(([name]) => !/^\/(var|proc)$/.test(`${path}/${name}`));
  return Object.assign(
    { [`${path}/`]: image.mode.toString(8) },
    ...children.map(([name, child]) => flatten(child, `${path}/${name}`)),
  );
}

/** The temporary files of the state and of GRUB have random names, and nothing reads them. */
function withoutLitter(image: Image): Image {
  if (image.type !== 'folder') {
    return image;
  }
  const kept = Object.entries(image.entries).filter(([name]) => !/\.[0-9a-f]{8}\.holdfast-tmp$/.test(name));
  return { ...image, entries: Object.fromEntries(kept.map(([name, child]) => [name, withoutLitter(child)])) };
}

const OLD: ConfigSpec = {
  files: [
    { path: APP_CONFIG, contents: 'old' },
    { path: '/etc/stock.conf', contents: 'replaced' },
    { path: '/opt/old/tool', contents: 'tool' },
  ],
};

function next(contents: string, more: ConfigSpec = {}): ConfigSpec {
  return {
    files: [{ path: APP_CONFIG, contents, mode: '0640' }],
    links: [{ path: '/opt/new/current', target: 'v2' }],
    units: [{ name: 'agent.service', contents: '[Service]', enabled: true }],
    sysctls: { 'vm.swappiness': 10 },
    ...more,
  };
}

const WITHOUT_REBOOT: ConfigSpec = { disruption: [{ path: '/etc', restart: ['app.service'] }, { path: '/opt' }] };
const SMALL: ConfigSpec = { ...OLD, sshKeys: [{ user: 'core', keys: ['ssh-ed25519 AAAA'] }] };

describe.each([
  { name: 'an update with a reboot', config: next('new'), ends: 'Done', reboots: 1 },
  { name: 'an update with a restart', config: next('new', WITHOUT_REBOOT), ends: 'Done', reboots: 0 },
  { name: 'a bad config with a reboot', config: next('bad'), ends: 'RolledBack', reboots: 2 },
  { name: 'a bad config with a restart', config: next('bad', WITHOUT_REBOOT), ends: 'RolledBack', reboots: 0 },
  { name: 'new kernel arguments', config: { ...SMALL, kernelArguments: ['nosmt'] }, ends: 'Done', reboots: 1 },
  {
    name: 'a kernel that does not boot',
    config: { ...OLD, kernelArguments: ['no-boot'] },
    ends: 'RolledBack',
    reboots: 2,
  },
])('$name', ({ config, ends, reboots }) => {
  it('ends wholly old or wholly new, wherever a kill or a power cut stops it', async () => {
    const root = fakeRoot({ '/etc/stock.conf': 'stock', '/etc/default/grub.d/init-select.cfg': '' });
    const node = new SimulatedNode(root);
    restoreImage(root.path, takeImage(root.path, 'kill'));
    await node.apply(OLD);
    // What the host runs, and what it would have after one more power cut.
    const look = (): object => ({
      files: flatten(withoutLitter(takeImage(root.path, 'kill'))),
      synced: flatten(withoutLitter(takeImage(root.path, 'power cut'))),
      loaded: node.memory.loaded,
      swappiness: root.read('/proc/sys/vm/swappiness'),
      nosmt: root.read('/proc/cmdline')?.includes('nosmt'),
    });
    const whollyOld = look();
    Object.assign(node.memory, { reboots: 0, drained: false });

    const target = renderLayers('worker', [config], {});
    const order = orderFor(target, 'under-test');
    const stops = new Map<string, { loss: Loss; image: Image; memory: Memory }>();
    // An orderly reboot syncs, and the update must not lean even on that.
    node.atPowerOff = () => restoreImage(root.path, takeImage(root.path, 'power cut'));
    onDiskChange(() => {
      for (const loss of node.isUp ? LOSSES : []) {
        const image = withoutLitter(takeImage(root.path, loss));
        const memory = { ...node.memory, commands: [] };
        stops.set(JSON.stringify([loss === 'kill', image, memory]), { loss, image, memory });
      }
    });
    const undisturbed = await node.obey(order, target).finally(() => onDiskChange(undefined));
    expect([undisturbed.outcome, node.memory.reboots]).toEqual([ends, reboots]);
    const whollyNew = look();
    expect(stops.size).toBeGreaterThan(25);

    for (const { loss, image, memory } of stops.values()) {
      restoreImage(root.path, image);
      node.memory = memory;
      if (loss !== 'kill') {
        await node.boot();
      }
      const { outcome } = await node.obey(order, target);
      const where = `after a ${loss} at ${JSON.stringify(flatten(image))}`;
      // A power cut uses up the one trial of new kernel arguments, which then count as failed.
      expect(config.kernelArguments && loss !== 'kill' ? [ends, 'RolledBack'] : [ends], where).toContain(outcome);
      expect(look(), where).toEqual(outcome === 'Done' ? whollyNew : whollyOld);
      expect(node.memory.reboots, where).toBeLessThanOrEqual(config.kernelArguments ? 2 : reboots);
      expect(node.memory.rebootedUndrained, where).toBe(false);
      expect((await node.host.stores.state.read())?.applied.name === target.name, where).toBe(outcome === 'Done');
      expect(await node.host.stores.journal.read(), where).toBeUndefined();
    }
  });
});
