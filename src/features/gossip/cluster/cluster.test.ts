import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Trigger, Watched } from '../../../base/tasks.ts';
import { newKey, publicKeyOf } from '../../../base/x509/keys.ts';
import { type Member, MemberBook } from '../../../runtime/members.ts';
import type { ClusterRecord } from '../../../runtime/state.ts';
import type { Stored } from '../../../runtime/stored.ts';
import type { Alive } from '../wire/messages.ts';
import { VERSIONS } from '../wire/serf.ts';
import { type Claim, signClaim } from './claim.ts';
import { isSettled, keyringOf, nextStep, supersedes } from './keyring.ts';
import { Keys } from './keys.ts';
import type { ClusterNode } from './node.ts';
import type { Presence } from './presence.ts';
import { Rotation } from './rotation.ts';
import { ServerWatch } from './servers.ts';
import { isCredible } from './trust.ts';

const CLUSTER_ID = '0123456789abcdef';
const CLUSTER = { id: CLUSTER_ID, epoch: 1, gossipKeys: ['old'] } as ClusterRecord;

function inMemory<T>(): Stored<T> {
  let saved: T | undefined;
  return {
    read: async () => saved,
    async write(value) {
      saved = value;
    },
    async remove() {
      saved = undefined;
    },
  };
}

function memberNamed(name: string, nodeKey: string = newKey()): Member {
  const role = name.startsWith('server') ? 'server' : 'worker';
  return { name, role, address: '10.0.0.1', generation: 3, publicKey: publicKeyOf(nodeKey) };
}

function gossiped(claim: Claim, nodeKey: string, clusterId = CLUSTER_ID): Alive {
  const meta = signClaim(clusterId, claim, nodeKey);
  const endpoint = { host: claim.address, port: 6446 };
  return { kind: 'alive', name: claim.name, incarnation: 1, endpoint, meta, versions: VERSIONS.serf };
}

describe('a gossiped member', () => {
  const [serverKey, workerKey] = [newKey(), newKey()];
  const server = memberNamed('server1', serverKey);
  const worker = memberNamed('worker1', workerKey);
  const moved = { ...server, address: '10.0.0.9', generation: 4 };

  test.each([
    ['at its known address', gossiped(server, serverKey), server],
    ['at a newer address', gossiped(moved, serverKey), server],
    ['that the address book does not have yet', gossiped(worker, workerKey), undefined],
  ])('is listed %s', (_, member, known) => {
    expect(isCredible(CLUSTER_ID, member, known)).toBe(true);
  });

  test.each([
    ["under a server's name with a worker's key", gossiped(moved, workerKey), server],
    [
      'at an address that it did not sign',
      { ...gossiped(moved, serverKey), endpoint: { host: '10.6.6.6', port: 1 } },
      server,
    ],
    ['at an earlier address', gossiped({ ...moved, generation: 2 }, serverKey), server],
    ['with a claim made for another cluster', gossiped(server, serverKey, 'f'.repeat(16)), server],
    ['as a server when the roster has a worker', gossiped({ ...worker, role: 'server' }, workerKey), worker],
    ['with no claim', { ...gossiped(worker, workerKey), meta: new Uint8Array() }, worker],
    ['with a name that is no host name', gossiped({ ...worker, name: 'a\n1.2.3.4 b' }, workerKey), undefined],
    ["with the API's name", gossiped({ ...worker, name: 'api' }, workerKey), undefined],
  ])('is refused %s', (_, member, known) => {
    expect(isCredible(CLUSTER_ID, member, known)).toBe(false);
  });
});

describe('the keyring', () => {
  const [server1, server2, worker1, worker2] = ['server1', 'server2', 'worker1', 'worker2'].map((name) =>
    memberNamed(name),
  ) as [Member, Member, Member, Member];

  function keysOf(self: Member, book: Member[], roster: Member[] = []): Keys {
    const cluster = new Watched(CLUSTER);
    const context = {
      cluster,
      node: new Watched(self),
      members: new MemberBook(inMemory(), book),
      updateCluster: async (change: Partial<ClusterRecord>) => cluster.set({ ...cluster.value, ...change }),
    };
    return new Keys(context as unknown as ClusterNode, async (member) => roster.includes(member), inMemory());
  }

  test('a server that was off during a removal does not pass the new key to the removed node', async () => {
    const rotator = keysOf(server1, [server1, server2]);
    await rotator.adopt(nextStep(rotator.ring, () => 'new'));
    // The rotator has not heard of worker2's join yet, but the roster has it.
    const stale = keysOf(server2, [server1, server2, worker1, worker2], [worker2]);
    const grant = await rotator.grant(server2);
    await stale.adopt(rotator.ring, grant?.entitled);
    expect(await stale.grant(worker1)).toBeUndefined();
    expect(await stale.grant(worker2)).toEqual({ ring: rotator.ring });
    expect((await stale.grant(server1))?.entitled).toHaveLength(3);
  });

  test('an older ring is never taken, and a restored one outranks every ring of the epoch before', async () => {
    const keys = keysOf(worker1, []);
    const later = nextStep(keyringOf(CLUSTER, 'server'), () => 'new');
    await keys.adopt(later);
    await keys.adopt(keyringOf(CLUSTER, 'server'));
    expect(keys.ring).toEqual(later);
    expect(supersedes(keyringOf({ ...CLUSTER, epoch: 2 }, 'server'), later)).toBe(true);
  });

  test.concurrent.for([1, 2, 3, 4, 5, 6])(
    'all can read all through a rotation that is cut off at nudge %i',
    async (cutAt) => {
      const off = memberNamed('worker3');
      const nodes = new Map([server1, worker1, worker2].map((member) => [member, keysOf(member, [])]));
      const keys = keysOf(server1, []);
      nodes.set(server1, keys);
      const cut = new AbortController();
      const unreadable: string[] = [];
      let nudges = 0;
      const rotation = new Rotation({
        keys,
        others: () => [worker1, worker2, off],
        isAlive: (name) => name !== off.name,
        async nudge(member, signal) {
          const node = nodes.get(member);
          if (node && ++nudges === cutAt) {
            cut.abort();
          }
          signal.throwIfAborted();
          if (!node) {
            throw new Error('no route to host');
          }
          await node.adopt(keys.ring);
          const rings = [...nodes.values()].map(({ ring }) => ring.keys);
          unreadable.push(
            ...rings.flatMap(([primary = '']) => (rings.every((ring) => ring.includes(primary)) ? [] : [primary])),
          );
          return node.ring.version;
        },
      });
      await expect(rotation.rotate(cut.signal)).rejects.toThrow();
      const knownBefore = keys.ring.keys;
      expect(await rotation.rotate(new AbortController().signal)).toEqual({
        updated: ['worker1', 'worker2'],
        pending: ['worker3'],
      });
      expect(unreadable).toEqual([]);
      expect(isSettled(keys.ring) && keys.ring.keys.length).toBe(1);
      expect([...knownBefore, 'old']).not.toContain(keys.ring.keys[0]);
      expect([...nodes.values()].map(({ ring }) => ring)).toEqual([keys.ring, keys.ring, keys.ring]);
    },
  );
});

describe('live servers', () => {
  const nodeKey = newKey();
  const server = memberNamed('server2', nodeKey);

  /** Runs the watch on a worker to whom gossip shows `server2` alive. `shown` is who its certificate says it is. */
  function watch(book: Member[], shown: () => Member) {
    const living = new Map([[server.name, gossiped(server, nodeKey)]]);
    const presence = Object.assign(new Trigger(), {
      living: (name: string) => living.get(name),
      member: { swim: { view: { members: living } }, join: async () => {} },
    });
    const context = {
      cluster: new Watched(CLUSTER),
      node: new Watched({ name: 'worker1', role: 'worker', seeds: [] }),
      config: new Watched({ gossip: { seeds: [] } }),
      members: new MemberBook(inMemory(), book),
      liveServers: new Watched<readonly string[]>([]),
    };
    const greet = vi.fn(async () => shown());
    const stop = new AbortController();
    void new ServerWatch(context as unknown as ClusterNode, presence as unknown as Presence, greet).run(stop.signal);
    onTestFinished(() => stop.abort());
    return { ...context, living, presence, greet };
  }

  test('a server counts from when it shows its certificate until gossip buries it', async () => {
    const { liveServers, living, presence } = watch([server], () => server);
    expect(liveServers.value).toEqual([]);
    await expect.poll(() => liveServers.value).toEqual(['server2']);
    living.clear();
    presence.fire();
    await expect.poll(() => liveServers.value).toEqual([]);
  });

  test('a server that joined while this worker was off is added to its address book', async () => {
    const { liveServers, members } = watch([], () => server);
    await expect.poll(() => liveServers.value).toEqual(['server2']);
    expect(members.servers).toEqual([server]);
  });

  test("a member that says it is a server, and has no server's certificate, gets nothing", async () => {
    const { liveServers, members, greet } = watch([], () => {
      throw new Error('the certificate is not for a server');
    });
    await expect.poll(() => greet.mock.calls.length, { timeout: 10_000 }).toBeGreaterThan(1);
    expect([liveServers.value, members.list]).toEqual([[], []]);
  });
});
