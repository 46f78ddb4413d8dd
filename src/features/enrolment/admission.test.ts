import { afterEach, expect, test, vi } from 'vitest';
import { callFrom, hostNamed, memoryRegistrar, renewalOf } from '../../../test/support/memory-registrar.ts';
import { DAY, HOUR } from '../../base/time.ts';
import { Vigil } from '../../base/vigil.ts';
import { VERSION } from '../../model/version.ts';
import type { Member } from '../../runtime/members.ts';
import { NODES } from '../../runtime/nodes.ts';
import { strikeFromRoster } from '../../runtime/revocation.ts';
import { findInRoster, removeFromRoster } from '../../runtime/roster.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { admit, offer } from './admission.ts';
import { type Remove, settleJoins } from './admission-pending.ts';
import * as routes from './routes.ts';
import { parseToken, type Token } from './token.ts';
import { createToken, listTokens, pruneTokens, revokeToken, type TokenOrder } from './token-records.ts';

// The disk holds one server's keys, and no node answers on the network.
vi.mock('node:fs/promises', async (original) => {
  const real = await original<typeof import('node:fs/promises')>();
  const readFile = async (path: string, encoding: 'utf8') =>
    (await keyFiles()).get(path) ?? real.readFile(path, encoding);
  return { ...real, readFile };
});
vi.mock('../../runtime/events.ts', () => ({ recordEvent: async () => {} }));
vi.mock('../../runtime/routes/call-peer.ts', () => ({ callMember: vi.fn(() => Promise.reject(new Error('silence'))) }));

let made: Promise<Map<string, string>> | undefined;

function keyFiles(): Promise<Map<string, string>> {
  made ??= (async () => {
    const { AUTHORITY_NAMES, pkiFiles } = await import('../../runtime/pki/files.ts');
    const secrets = await (await import('../../runtime/pki/authorities.ts')).newServerSecrets('test');
    return new Map([
      ...AUTHORITY_NAMES.map((name) => [pkiFiles.authority(name), secrets.authorities[name].cert] as const),
      ...AUTHORITY_NAMES.map((name) => [pkiFiles.authorityKey(name), secrets.authorities[name].key] as const),
      [pkiFiles.serviceAccountKey, secrets.serviceAccountKey],
      [pkiFiles.encryptionKey, secrets.encryptionKey],
    ]);
  })();
  return made;
}

afterEach(() => void vi.useRealTimers());

const worker = hostNamed('worker1', '192.0.2.11');
const namesake = hostNamed('worker1', '192.0.2.21');
const server = hostNamed('server2', '192.0.2.2', 'server');

async function clusterOf(members: readonly Member[] = [], config = '') {
  const registrar = await memoryRegistrar(members, config);
  const { api } = registrar;
  const remove = vi.fn<Remove>(async (member) => {
    await strikeFromRoster(api, member);
    await api.remove(`${NODES}/${member.name}`);
  });
  const requestOf = async (host: Member, token: Token, change = {}) =>
    routes.join.request.parse({
      ...(await renewalOf(host)),
      holdfast: VERSION,
      token,
      role: host.role,
      labels: {},
      taints: [],
      ...change,
    });
  return {
    registrar,
    api,
    remove,
    keyOf: async (name: string) => (await findInRoster(api, name))?.publicKey,
    token: async (order: Partial<TokenOrder> = {}) =>
      parseToken((await createToken(api, { createdBy: 'root', ...order })).token),
    ask: async (host: Member, token: Token) => offer(registrar, await requestOf(host, token), callFrom(host)),
    async join(host: Member, token: Token, change = {}) {
      const welcome = await admit(registrar, await requestOf(host, token, change), callFrom(host), remove);
      return routes.join.answer.parse(JSON.parse(JSON.stringify(welcome)));
    },
  };
}

test("only a server's token makes a server, and only a server is given the cluster's keys", async () => {
  const { join, token } = await clusterOf();
  await expect(join(server, await token())).rejects.toThrow('a worker token, and cannot make a server');
  expect(await join(worker, await token())).not.toHaveProperty('secrets');
  expect(await join(server, await token({ role: 'server' }))).toHaveProperty('secrets.authorities.etcd.key');
});

test('an offer holds no gossip key, and uses nothing up', async () => {
  const { ask, join, token, keyOf } = await clusterOf();
  const once = await token({ uses: 1 });
  const offered = await ask(worker, once);
  expect(routes.offer.answer.parse(offered)).toEqual(offered);
  expect(offered.cluster).not.toHaveProperty('gossipKeys');
  expect(await keyOf('worker1')).toBeUndefined();
  await expect(join(hostNamed('worker2', '192.0.2.12'), once)).resolves.toHaveProperty('certificates');
});

test('a worker may not label itself a server, nor take a name of the API', async () => {
  const { join, token } = await clusterOf([], 'api: {endpoint: "https://k8s.example.org"}');
  const labels = { 'node-role.kubernetes.io/control-plane': '' };
  await expect(join(worker, await token(), { labels })).rejects.toThrow('may not give itself the label');
  await expect(join({ ...worker, name: 'k8s.example.org' }, await token())).rejects.toThrow('is a name of the API');
});

test('a member keeps its name against another host, even with its roster entry deleted', async () => {
  const { api, join, token, remove } = await clusterOf([worker]);
  await expect(join(namesake, await token())).rejects.toThrow('already has a node named worker1');
  await expect(join({ ...namesake, address: worker.address }, await token())).rejects.toThrow('already has a node');
  await removeFromRoster(api, worker);
  await expect(join(namesake, await token())).rejects.toThrow('already has a node named worker1');
  expect(remove).not.toHaveBeenCalled();
});

test('a Node that holdfast did not make keeps its name too', async () => {
  const { api, join, token } = await clusterOf();
  await api.create(NODES, { metadata: { name: 'worker1' } });
  await expect(join(worker, await token())).rejects.toThrow('already has a node named worker1');
});

test('a replacing token removes the node that it was made for, and never its successor', async () => {
  const { join, token, remove, keyOf } = await clusterOf([worker]);
  const [first, second] = [await token({ replaces: 'worker1' }), await token({ replaces: 'worker1' })];
  await expect(join({ ...namesake, name: 'worker2' }, first)).rejects.toThrow('is for replacing worker1');
  await join(namesake, first);
  await expect(join(hostNamed('worker1', '192.0.2.31'), second)).rejects.toThrow('already has a node named');
  expect(remove.mock.calls.map(([member]) => member.publicKey)).toEqual([worker.publicKey]);
  expect(await keyOf('worker1')).toBe(namesake.publicKey);
});

test.each([
  [{ time: 0 }, 'the clock of worker1'],
  [{ address: '192.0.2.77' }, 'its request came from'],
])('a replacement that is refused for %o removes nothing, and keeps its token', async (flaw, words) => {
  const { join, token, remove } = await clusterOf([worker]);
  const replacing = await token({ replaces: 'worker1' });
  await expect(join(namesake, replacing, flaw)).rejects.toThrow(words);
  expect(remove).not.toHaveBeenCalled();
  await expect(join(hostNamed('worker1', '192.0.2.31'), replacing)).resolves.toHaveProperty('certificates');
});

test("a key that was revoked, or is another member's, cannot join", async () => {
  const { api, join, token } = await clusterOf([worker]);
  await expect(join({ ...worker, name: 'clone' }, await token())).rejects.toThrow('already that of worker1');
  await strikeFromRoster(api, worker);
  await expect(join(worker, await token())).rejects.toThrow('was revoked');
});

test('a join can be repeated, also after a reset, until its node has come up', async () => {
  const { api, join, token, remove } = await clusterOf();
  const once = await token({ uses: 1 });
  await join(worker, once);
  await join(worker, once);
  expect(remove).not.toHaveBeenCalled();
  await join(hostNamed('worker1', worker.address), once);
  expect(remove).toHaveBeenCalledTimes(1);
  await api.apply(`${NODES}/worker1`, { metadata: {}, status: { nodeInfo: { kubeletVersion: 'v1.34.3' } } });
  await expect(join(hostNamed('worker1', worker.address), await token())).rejects.toThrow('already has a node');
  expect(remove).toHaveBeenCalledTimes(1);
});

test('a full cluster takes no new node', async () => {
  const { join, token } = await clusterOf([worker], 'podRange: 10.244.0.0/23');
  await expect(join(hostNamed('worker2', '192.0.2.12'), await token())).rejects.toThrow('the cluster is full');
});

test.each([
  ['never showed itself', 1],
  ['answers', 0],
  ['joined before a restore', 0],
])('an overdue node that %s is removed %d times', async (story, removals) => {
  const { registrar, join, token, remove } = await clusterOf();
  await join(worker, await token());
  expect(await settleJoins(registrar, new Vigil(), remove)).toBe(1);
  expect(remove).not.toHaveBeenCalled();
  if (story === 'answers') {
    vi.mocked(callMember).mockResolvedValueOnce({});
  }
  const cluster = { ...registrar.cluster, epoch: story === 'joined before a restore' ? 2 : 1 };
  const late = Object.assign(new Vigil(), { overdue: (keys: readonly string[]) => [...keys] });
  await settleJoins({ ...registrar, cluster }, late, remove);
  expect(remove).toHaveBeenCalledTimes(removals);
  expect(await settleJoins(registrar, late, remove)).toBe(0);
});

test("a server's token serves one host for an hour, and a worker's any number for a day", async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const { ask, join, token } = await clusterOf();
  const [forServer, forWorkers] = [await token({ role: 'server' }), await token()];
  await join(server, forServer);
  await expect(ask(hostNamed('server3', '192.0.2.3', 'server'), forServer)).rejects.toThrow('already used by server2');
  vi.advanceTimersByTime(HOUR);
  await expect(ask(server, forServer)).rejects.toThrow('the token expired');
  await join(worker, forWorkers);
  await join(hostNamed('worker2', '192.0.2.12'), forWorkers);
  vi.advanceTimersByTime(DAY - HOUR);
  await expect(ask(worker, forWorkers)).rejects.toThrow('the token expired');
});

test("only the secret's holder learns that a token was revoked, and its record goes a week after its end", async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const { api, ask, token } = await clusterOf();
  const revoked = await token();
  await revokeToken(api, revoked.id);
  await expect(ask(worker, revoked)).rejects.toThrow('the token was revoked');
  await expect(ask(worker, { ...revoked, secret: '0'.repeat(32) })).rejects.toThrow('does not know this token');
  expect(JSON.stringify(await listTokens(api))).not.toContain(revoked.secret);
  for (const [days, left] of [
    [7, 1],
    [2, 0],
  ] as const) {
    vi.advanceTimersByTime(days * DAY);
    await pruneTokens(api);
    expect(await listTokens(api)).toHaveLength(left);
  }
});
