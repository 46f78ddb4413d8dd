import { randomBytes, randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { afterAll, describe, expect, test } from 'vitest';
import { runCommand } from '../../src/base/command.ts';
import { waitFor } from '../../src/base/retry.ts';
import { holdfast } from '../support/cli.ts';
import {
  type Peer,
  type PeerEvent,
  type PeerOptions,
  serfRpcAddress,
  startHoldfastPeer,
  startSerfPeer,
} from '../support/gossip-peers.ts';

const peers: Peer[] = [];
const network = `127.${randomInt(1, 255)}.${randomInt(1, 255)}`;

afterAll(() => Promise.all(peers.map((peer) => peer.stop())));

function sees(peer: Peer, name: string, event: string): Promise<PeerEvent> {
  const what = `${peer.options.name} to report "${event}" of ${name}`;
  return waitFor({ what, timeout: 30_000, interval: 20 }, async () => {
    const last = peer.last(name);
    return last?.event === event && last;
  });
}

async function start(program: typeof startSerfPeer, options: Partial<PeerOptions> & { name: string }): Promise<Peer> {
  const peer = program({ bind: `${network}.${peers.length + 1}:7946`, ...options });
  peers.push(peer);
  await sees(peer, options.name, 'join');
  return peer;
}

function serf(agent: Peer, command: string, ...args: string[]): Promise<string> {
  return runCommand(['serf', command, `-rpc-addr=${serfRpcAddress(agent.options.bind)}`, ...args]);
}

async function listedBySerf(agent: Peer, name: string): Promise<unknown> {
  return JSON.parse(await serf(agent, 'members', '-format=json', `-name=${name}`)).members[0];
}

function complains(peer: Peer, text: string): Promise<true> {
  return waitFor({ what: `a line with "${text}"`, timeout: 30_000 }, async () => peer.errors.includes(text));
}

describe.concurrent('with serf', () => {
  test.for([
    { mode: 'plain', key: undefined },
    { mode: 'encrypted', key: randomBytes(32).toString('base64') },
  ])('joins, tags and leaves work in both directions, $mode', async ({ key }) => {
    // The long tag makes serf compress its packets.
    const note = 'ab'.repeat(150);
    const first = await start(startSerfPeer, { name: 'first', key, flags: ['-tag', `note=${note}`] });
    const flags = ['--tag', 'zone=wést', '--tag', `note=${note}`];
    const ours = await start(startHoldfastPeer, { name: 'ours', key, join: first.options.bind, flags });
    expect((await sees(ours, 'first', 'join')).tags).toEqual({ note });
    await sees(first, 'ours', 'join');
    expect(await listedBySerf(first, 'ours')).toMatchObject({ status: 'alive', tags: { zone: 'wést', note } });

    const second = await start(startSerfPeer, { name: 'second', key, join: ours.options.bind });
    await Promise.all([sees(ours, 'second', 'join'), sees(first, 'second', 'join'), sees(second, 'first', 'join')]);
    await serf(first, 'tags', '-set', 'rack=7', '-delete', 'note');
    expect((await sees(ours, 'first', 'update')).tags).toEqual({ rack: '7' });

    second.signal('SIGINT');
    await sees(ours, 'second', 'left');
    expect(await ours.stop('SIGTERM')).toBe(0);
    await sees(first, 'ours', 'left');
    expect(await listedBySerf(first, 'ours')).toMatchObject({ status: 'left' });
    expect(ours.errors).toBe('');
  });

  test('a killed serf is seen dead, and alive again when it restarts from its first incarnation', async () => {
    const ours = await start(startHoldfastPeer, { name: 'ours' });
    const agent = await start(startSerfPeer, { name: 'agent', join: ours.options.bind });
    await sees(ours, 'agent', 'join');
    await agent.stop();
    await sees(ours, 'agent', 'dead');
    await start(startSerfPeer, agent.options);
    expect((await sees(ours, 'agent', 'join')).address).toBe(agent.options.bind);
  });

  test('serf sees a killed member fail', async () => {
    const agent = await start(startSerfPeer, { name: 'agent' });
    const ours = await start(startHoldfastPeer, { name: 'ours', join: agent.options.bind });
    await sees(agent, 'ours', 'join');
    await ours.stop();
    await sees(agent, 'ours', 'dead');
    expect(await listedBySerf(agent, 'ours')).toMatchObject({ status: 'failed' });
  });

  test('IPv6 works', async () => {
    const port = randomInt(20_000, 30_000);
    const agent = await start(startSerfPeer, { name: 'agent', bind: `[::1]:${port}` });
    const ours = await start(startHoldfastPeer, { name: 'ours', bind: '[::1]:0', join: agent.options.bind });
    expect((await sees(ours, 'agent', 'join')).address).toBe(`[::1]:${port}`);
    await sees(agent, 'ours', 'join');
  });

  test('a wrong key is named as the reason that a join fails', async () => {
    const agent = await start(startSerfPeer, { name: 'agent', key: randomBytes(16).toString('base64') });
    const key = randomBytes(16).toString('base64');
    const ours = await start(startHoldfastPeer, { name: 'ours', key, join: agent.options.bind });
    await complains(ours, 'encrypted with another key');
    expect(agent.last('ours')).toBeUndefined();
  });
});

describe.concurrent('on its own', () => {
  test('finds a seed by DNS name, counts bad packets, and keeps out another label', async () => {
    const flags = ['--label', 'blue'];
    const first = await start(startHoldfastPeer, { name: 'first', bind: '127.0.0.1:0', flags });
    const port = Number(first.last('first')?.address?.split(':')[1]);
    const socket = createSocket('udp4');
    await new Promise((resolve) => socket.send(Buffer.from('f404626c756504c1', 'hex'), port, '127.0.0.1', resolve));
    socket.close();
    const red = await start(startHoldfastPeer, { name: 'red', join: `127.0.0.1:${port}`, flags: ['--label', 'red'] });
    await start(startHoldfastPeer, { name: 'second', join: `localhost:${port}`, flags });
    await Promise.all([sees(first, 'second', 'join'), complains(red, 'label or key may differ')]);
    await first.stop('SIGTERM');
    expect(first.last('red')).toBeUndefined();
    expect(first.errors).toMatch(/1 malformed, \d+ wrongLabel/);
  });

  test.for([
    [['--bind', 'nonsense:port'], 2, 'is not an address'],
    [['--bind', '0.0.0.0:7946'], 2, '--advertise'],
    [['--bind', '127.0.0.1:0', '--key', 'c2hvcnQ='], 2, '16, 24 or 32 bytes'],
    [['--bind', '127.0.0.1:0', '--tag', `big=${'x'.repeat(600)}`], 2, 'the limit is 512'],
  ] as const)('refuses bad flags: %#', async ([flags, code, reason]) => {
    expect(await holdfast(['gossip', 'run', ...flags])).toMatchObject({
      code,
      stderr: expect.stringContaining(reason),
    });
  });

  test('says which port is in use', async () => {
    const { options } = await start(startHoldfastPeer, { name: 'first' });
    const result = await holdfast(['gossip', 'run', '--bind', options.bind]);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(`${options.bind}: the port is in use`) });
  });
});
