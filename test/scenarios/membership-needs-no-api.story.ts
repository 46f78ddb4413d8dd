import { expect, test } from 'vitest';
import { paths } from '../../src/model/paths.ts';
import type { ClusterRecord } from '../../src/runtime/state.ts';
import { eventually, lab } from '../support/scenario.ts';

const NODES = ['server1', 'worker1', 'worker2'];
const server = lab.node('server1');
const worker1 = lab.node('worker1');
const worker2 = lab.node('worker2');

interface MemberRow {
  readonly state: string;
}

async function membersOn(node: string): Promise<MemberRow[]> {
  return (await lab.node(node).json<{ members: MemberRow[] }>('holdfast members --json')).members;
}

async function keysOn(node: string): Promise<string[]> {
  return (await lab.node(node).json<ClusterRecord>(`cat ${paths.state}/cluster.json`)).gossipKeys;
}

interface GossipStatus {
  readonly liveServers: string[];
  readonly traffic: { readonly dropped: object };
}

/** Straight from the socket: with the API down, "holdfast status" would spend seconds on a diagnosis. */
async function gossipOn(node: string): Promise<GossipStatus> {
  const script = `curl --silent --fail --unix-socket ${paths.socket} http://localhost/v1/status`;
  return (await lab.node(node).json<{ gossip: GossipStatus }>(script)).gossip;
}

async function allSeeAll(): Promise<void> {
  const expected = (await lab.nodes()).map(({ name, address }) => ({
    name,
    address,
    role: name.slice(0, -1),
    state: 'alive',
  }));
  for (const node of NODES) {
    await eventually(async () => {
      expect(await membersOn(node)).toEqual(expected);
      expect((await gossipOn(node)).liveServers).toEqual(['server1']);
    });
  }
}

test('every node lists every other, and with etcd and the API stopped too', async () => {
  await allSeeAll();
  // The rest of this file runs with both down. A condition that cannot hold keeps the daemon from starting them again.
  for (const unit of ['holdfast-kube-apiserver', 'holdfast-etcd']) {
    await server.write(`/etc/systemd/system/${unit}.service.d/off.conf`, '[Unit]\nConditionPathExists=/never\n');
  }
  await server.run('systemctl daemon-reload; systemctl kill --signal=KILL holdfast-kube-apiserver holdfast-etcd');
  await eventually(async () => expect(await server.run('ss -Hltn')).not.toMatch(/:(6443|2379) /));
  expect(await worker1.run('holdfast members')).toMatch(/^server1 +\S+ +server +alive$/m);
});

test('the key changes with no false death, and a node that was off gets back in', async () => {
  expect(await worker1.attempt('holdfast gossip rotate-key')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('on a server'),
  });
  const oldKeys = await keysOn('worker2');
  await lab.poweroff('worker2');
  await eventually(async () => expect((await membersOn('server1')).at(-1)?.state).toBe('dead'));
  expect(await worker1.run('cat /etc/hosts')).toContain('worker2.internal.');

  const result = await server.json('holdfast gossip rotate-key --json');
  expect(result).toEqual({ updated: ['server1', 'worker1'], pending: ['worker2'] });
  const newKeys = await keysOn('server1');
  expect(newKeys).toHaveLength(1);
  expect(newKeys).not.toEqual(oldKeys);
  for (const node of ['server1', 'worker1']) {
    expect(await keysOn(node)).toEqual(newKeys);
    expect((await gossipOn(node)).traffic.dropped).toMatchObject({ wrongKey: 0 });
  }

  await lab.readdress('worker2');
  await lab.poweron('worker2');
  await allSeeAll();
  expect(await keysOn('worker2')).toEqual(newKeys);
  const line = new RegExp(`^${await worker2.address()}\\s+worker2\\.internal\\.`, 'm');
  await eventually(async () => expect(await worker1.run('cat /etc/hosts')).toMatch(line));
});

test('when every address changes at once, naming any other node is enough', async () => {
  await lab.poweroff(...NODES);
  await lab.readdress(...NODES);
  await lab.poweron(...NODES);
  for (const node of NODES) {
    await eventually(async () => {
      const alive = (await membersOn(node)).filter(({ state }) => state === 'alive');
      expect(alive).toMatchObject([{ name: node, address: await lab.node(node).address() }]);
    });
  }
  expect(await worker1.run(`holdfast gossip meet ${await worker2.address()}`)).toContain('Met worker2');
  expect(await server.json(`holdfast gossip meet ${await worker2.address()} --json`)).toMatchObject({
    name: 'worker2',
  });
  await allSeeAll();
});
