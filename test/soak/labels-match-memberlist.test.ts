// Debian 12's serf is too old for labels. Debian 13's Alertmanager embeds a memberlist that has them.

import { randomInt } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { silent } from '../../src/base/progress.ts';
import { unpackPackages } from '../../src/features/components/sources/debian.ts';
import { hostArchitecture } from '../../src/runtime/store/catalogue.ts';
import { eventually } from '../support/eventually.ts';
import { Peer, startHoldfastPeer } from '../support/gossip-peers.ts';

const network = `127.${randomInt(1, 255)}.${randomInt(1, 255)}`;
const peers: Peer[] = [];
let scratch: string;
let root: string;

beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'holdfast-alertmanager-'));
  const context = { scratch, architecture: hostArchitecture(), progress: silent };
  ({ root } = await unpackPackages(['prometheus-alertmanager'], '0.28', context));
  await writeFile(join(scratch, 'config.yaml'), 'route: {receiver: none}\nreceivers: [{name: none}]\n');
});

afterAll(async () => {
  await Promise.all(peers.map((peer) => peer.stop()));
  await rm(scratch, { recursive: true });
});

function startAlertmanager(host: string, seed?: string): Peer {
  const bind = `${host}:7946`;
  const argv = [
    // It insists on its templates' installed path, which it gets in a mount namespace of its own.
    ...['unshare', '--mount', 'sh', '-ec', 'mount --bind "$0" /usr/share; exec "$@"', join(root, 'usr/share')],
    join(root, 'usr/bin/prometheus-alertmanager'),
    `--config.file=${scratch}/config.yaml`,
    `--storage.path=${scratch}/${host}`,
    `--web.listen-address=${host}:9093`,
    `--cluster.listen-address=${bind}`,
    `--cluster.advertise-address=${bind}`,
    '--cluster.label=blue',
    ...(seed ? [`--cluster.peer=${seed}`] : []),
  ];
  const peer = new Peer({ name: host, bind }, argv, () => undefined);
  peers.push(peer);
  return peer;
}

function startOurs(name: string, host: string, label: string, seed: string): Peer {
  const flags = ['--peers', 'memberlist', '--label', label];
  const peer = startHoldfastPeer({ name, bind: `${host}:7946`, join: seed, flags });
  peers.push(peer);
  return peer;
}

async function listedBy({ options }: Peer): Promise<string[]> {
  const response = await fetch(`http://${options.name}:9093/api/v2/status`);
  const { cluster } = (await response.json()) as { cluster: { peers: { address: string }[] } };
  return cluster.peers.map(({ address }) => address).sort();
}

test('a labelled memberlist cluster and holdfast join each other, and keep another label out', async () => {
  const first = startAlertmanager(`${network}.1`);
  const ours = startOurs('ours', `${network}.2`, 'blue', first.options.bind);
  const second = startAlertmanager(`${network}.3`, ours.options.bind);
  const red = startOurs('red', `${network}.4`, 'red', first.options.bind);
  const seen = (peer: Peer): string | undefined =>
    ours.events.findLast(({ address }) => address === peer.options.bind)?.event;
  await eventually(async () => {
    expect(await listedBy(first)).toEqual([first, ours, second].map(({ options }) => options.bind));
    expect([seen(first), seen(second)]).toEqual(['join', 'join']);
    expect(red.errors).toContain('label or key may differ');
  });

  await second.stop();
  await eventually(async () => {
    expect(seen(second)).toBe('dead');
    expect(await listedBy(first)).toEqual([first.options.bind, ours.options.bind]);
  });
  // Seconds of probes in both directions have passed, all of them labelled.
  expect(ours.events.filter(({ address }) => address === first.options.bind)).toHaveLength(1);
  expect(await ours.stop('SIGTERM')).toBe(0);
  await eventually(async () => expect(await listedBy(first)).toEqual([first.options.bind]));
  expect(ours.errors).toBe('');
});
