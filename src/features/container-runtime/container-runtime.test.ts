import { once } from 'node:events';
import { mkdir, mkdtemp, readlink, rm, writeFile } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { parse } from 'smol-toml';
import { afterAll, describe, expect, test } from 'vitest';
import { exists, listFolder } from '../../base/files.ts';
import { cniConfig } from '../pod-network/cni.ts';
import { whyNotUsed } from './cni-add-ons.ts';
import { linkCniPlugins } from './cni-plugins.ts';
import { afterOutcome, isOpen } from './drop-in-trial.ts';
import { CRI, describeLeftOut, mergeDropIns } from './drop-ins.ts';
import { offer, withdraw } from './usual-sockets.ts';

const folder = await mkdtemp(join(tmpdir(), 'runtime-'));
afterAll(() => rm(folder, { recursive: true }));

test("the usual socket follows containerd's restarts, and another's is never taken or removed", async () => {
  const socket = { own: join(folder, 'own.sock'), usual: join(folder, 'usual/usual.sock') };
  // As containerd does it.
  const listen = async (path: string, name: string): Promise<Server> => {
    await rm(path, { force: true });
    const server = createServer((client) => client.end(name)).listen(path);
    await once(server, 'listening');
    return server;
  };
  const first = await listen(socket.own, 'first');
  await offer(socket);
  expect(await text(connect(socket.usual))).toBe('first');
  await once(first.close(), 'close');
  const second = await listen(socket.own, 'second');
  await offer(socket);
  expect(await text(connect(socket.usual))).toBe('second');
  const theirs = await listen(socket.usual, 'theirs');
  await offer(socket);
  await withdraw(socket);
  expect([await text(connect(socket.usual)), await text(connect(socket.own))]).toEqual(['theirs', 'second']);
  await once(theirs.close(), 'close');
  await offer(socket);
  expect(await text(connect(socket.usual))).toBe('second');
  await withdraw(socket);
  expect(await exists(socket.usual)).toBe(false);
  second.close();
});

describe('drop-ins', () => {
  const settings = parse(`
    version = 2
    root = "/var/lib/containerd"
    disabled_plugins = []
    [plugins."${CRI.whole}"]
      sandbox_image = "other:1"
      stream_idle_timeout = "1h"
      cni.conf_dir = "/etc/cni/net.d"
      registry.config_path = "/etc/containerd/certs.d"
      registry.mirrors = {}
      containerd.discard_unpacked_layers = true
      containerd.runtimes.gpu.options.BinaryName = "/usr/bin/gpu"`);
  const runtimes = { gpu: { options: { BinaryName: '/usr/bin/gpu' } } };

  test("one of version 2 works in both kinds of config, without what is holdfast's", () => {
    expect(mergeDropIns([{ settings }], false)).toEqual({
      plugins: { [CRI.whole]: { stream_idle_timeout: '1h', containerd: { discard_unpacked_layers: true, runtimes } } },
    });
    expect(mergeDropIns([{ settings }], true)).toEqual({
      plugins: {
        [CRI.whole]: { stream_idle_timeout: '1h' },
        [CRI.images]: { discard_unpacked_layers: true },
        [CRI.runtime]: { containerd: { runtimes } },
      },
    });
  });

  test('what is left out is named, unless it is so anyway', () => {
    const cri = { sandbox_image: 'other:1', registry: { config_path: '/a:/etc/containerd/certs.d' } };
    expect(
      describeLeftOut([{ path: 'a.toml', digest: '', settings }], { version: 2, plugins: { [CRI.whole]: cri } }),
    ).toEqual([`a.toml is in force without root, plugins.${CRI.whole}.cni.conf_dir`]);
  });

  test('a new one is blamed only if containerd runs without it', () => {
    const running = afterOutcome({ cleared: [], suspected: [], guilty: [] }, ['old'], 'ran');
    const failing = afterOutcome(running, ['old', 'new'], 'failed');
    expect(failing.suspected).toEqual(['new']);
    expect(afterOutcome(failing, ['old'], 'ran').guilty).toEqual(['new']);
    const excused = afterOutcome(failing, ['old'], 'failed');
    expect([excused.guilty, excused.suspected, isOpen(excused, ['old', 'new'])]).toEqual([[], [], false]);
  });
});

describe('CNI add-ons', () => {
  const plan = { podRange: '10.244.1.0/24', mtu: 1450 };
  const own = cniConfig(plan);
  const chained = JSON.stringify({ ...JSON.parse(own), plugins: [...JSON.parse(own).plugins, { type: 'istio-cni' }] });

  test("a chained plugin stays, in its writer's layout, and through a change of holdfast's own settings", () => {
    expect(cniConfig(plan, chained)).toBe(chained);
    expect(JSON.parse(cniConfig({ ...plan, mtu: 1400 }, chained)).plugins).toMatchObject([
      { mtu: 1400 },
      { type: 'portmap' },
      { type: 'istio-cni' },
    ]);
    for (const damaged of [
      '',
      '{',
      'null',
      own.replace('1450', '9'),
      '{"name": "other", "plugins": [{"type": "x"}]}',
    ]) {
      expect(cniConfig(plan, damaged)).toBe(own);
    }
  });

  test("a file is used only if it builds on this node's network, with plugins that are there", () => {
    const installed = ['bridge', 'portmap', 'istio-cni', 'multus', 'multus-shim', 'cilium-cni'];
    const why = (config: string) => whyNotUsed(config, own, installed);
    expect(why(chained)).toBeUndefined();
    expect(why(`{"type": "multus", "delegates": [${own}]}`)).toBeUndefined();
    expect(
      why('{"type": "multus-shim", "clusterNetwork": "/host/etc/cni/net.d/10-holdfast.conflist"}'),
    ).toBeUndefined();
    expect(why('{"type": "multus", "delegates": [{"type": "calico"}]}')).toContain('another pod network');
    expect(why('{"plugins": [{"type": "cilium-cni"}]}')).toContain('another pod network');
    expect(why(chained.replace('244.1', '244.2'))).toContain('another range');
    expect(why(chained.replace('istio-cni', 'absent'))).toContain('"absent"');
  });

  test("the store's plugins win over older copies, and a link goes with its plugin", async () => {
    const [store = '', usual = '', links = ''] = ['store', 'opt', 'links'].map((name) => join(folder, name));
    await Promise.all([mkdir(store), mkdir(usual)]);
    await Promise.all([`${store}/bridge`, `${usual}/bridge`, `${usual}/multus`].map((path) => writeFile(path, '')));
    await linkCniPlugins(store, usual, links);
    expect(await readlink(`${links}/bridge`)).toBe(`${store}/bridge`);
    expect(await readlink(`${links}/multus`)).toBe(`${usual}/multus`);
    await rm(`${usual}/multus`);
    await linkCniPlugins(store, usual, links);
    expect(await listFolder(links)).toEqual(['bridge']);
  });
});
