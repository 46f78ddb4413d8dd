// The compiled rules in the real kernel, between network namespaces.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { holderCommand, LATCH_RULES } from '../../../src/features/network-policy/latch.ts';
import {
  HOSTS,
  linkOf,
  PORTS,
  randomCluster,
  STRANGER,
  siteOf,
} from '../../../src/features/network-policy/model/random.ts';
import { type Connection, specAllows } from '../../../src/features/network-policy/model/spec.ts';
import type { Policy } from '../../../src/features/network-policy/objects.ts';
import { type Cluster, resolve } from '../../../src/features/network-policy/resolve.ts';
import type { Call } from '../../support/policy-agent.ts';
import { Rig } from '../../support/policy-rig.ts';

const rig = new Rig();
const [A, B] = ['192.0.2.1', '192.0.2.2'];
const [DB, NEAR, WEB, FAR] = ['10.244.0.2', '10.244.0.3', '10.244.1.2', '10.244.1.3'];
const PODS = [DB, NEAR, WEB, FAR];
const SEEDS = Number(process.env.POLICY_SEEDS ?? 4);

beforeAll(() => rig.up(PODS), 60_000);
afterAll(() => rig.down());

async function enforce(cluster: Cluster): Promise<void> {
  const viewOf = resolve(cluster);
  await Promise.all(
    HOSTS.map(({ name, address }) => rig.at(address).ask('write', viewOf(name), siteOf(cluster, name))),
  );
}

type Expectation = readonly [caller: string, call: Pick<Call, 'to'> & Partial<Call>, passes: boolean];

/** Only a call that should pass is waited for at length. */
async function expectCalls(expectations: readonly Expectation[]): Promise<void> {
  const wrong = [...new Set(expectations.map(([caller]) => caller))].map(async (caller) => {
    const own = expectations.filter(([each]) => each === caller);
    const calls = own.map(([, call, passes]) => ({
      protocol: 'TCP',
      port: 80,
      patience: passes ? 20_000 : 300,
      ...call,
    }));
    const answered = await rig.at(caller).ask('call', calls);
    return own.filter(([, , passes], index) => answered[index] !== passes);
  });
  expect((await Promise.all(wrong)).flat()).toEqual([]);
}

function shop(...policies: Omit<Policy, 'namespace'>[]): Cluster {
  return {
    policies: policies.map((policy) => ({ ...policy, namespace: 'shop' })),
    pods: PODS.map((address, index) => {
      const labels = { app: ['db', 'near', 'web', 'far'][index] ?? '' };
      return { key: address, namespace: 'shop', node: index < 2 ? 'a' : 'b', labels, namedPorts: [], address };
    }),
    namespaces: new Map([['shop', {}]]),
    hosts: HOSTS,
    reports: new Map(),
  };
}

const closedDb = { podSelector: { matchLabels: { app: 'db' } }, policyTypes: ['Ingress', 'Egress'] } as const;
const dbFor = (app: string): Omit<Policy, 'namespace'> => ({
  ...closedDb,
  ingress: [{ from: [{ podSelector: { matchLabels: { app } } }] }],
});

test.each(Array.from({ length: SEEDS }, (_, index) => index + 3))(
  'the kernel agrees with the specification: seed %i',
  async (seed) => {
    const cluster = randomCluster(seed, 2);
    await enforce(cluster);
    const routes = PODS.flatMap((pod) => [
      ...[...PODS, A, B, STRANGER, '10.244.0.1'].map((to) => ({ caller: pod, from: pod, to })),
      { caller: STRANGER, from: STRANGER, to: pod },
      { caller: A, from: '10.244.0.0', to: pod },
    ]);
    await expectCalls(
      routes
        .flatMap(({ caller, from, to }) =>
          (['TCP', 'UDP'] as const).flatMap((protocol) =>
            PORTS.map((port): Expectation => {
              const connection: Connection = { from, to, protocol, port };
              return [caller, { to, protocol, port }, specAllows(cluster, connection)];
            }),
          ),
        )
        // A host answers a datagram from the address that faces the caller, which is another connection.
        .filter(([, { to, protocol }]) => protocol === 'TCP' || PODS.includes(to) || to === STRANGER),
    );
  },
);

test('a Service is judged by the pod behind it, which may call itself and is always reached by its node', async () => {
  const service = `OUTPUT -d 10.96.0.5 -j DNAT --to ${DB}`;
  for (const host of [A, B]) {
    await rig
      .at(host)
      .shell(`iptables -t nat -A ${service}; iptables -t nat -A ${service.replace('OUTPUT', 'PREROUTING')}
      iptables -t nat -A POSTROUTING -s ${DB} -d ${DB} -j MASQUERADE`);
  }
  const callers = [DB, NEAR, WEB, FAR, A, B];
  for (const [app, admitted] of [
    ['web', WEB],
    ['near', NEAR],
  ] as const) {
    await enforce(shop(dbFor(app)));
    await expectCalls(callers.map((caller) => [caller, { to: '10.96.0.5' }, [DB, A, admitted].includes(caller)]));
  }
});

test("no pod and no stranger passes under an admitted pod's address", async () => {
  await enforce(shop(dbFor('web')));
  await rig.at(DB).ask('heard');
  for (const forger of [NEAR, FAR, STRANGER]) {
    await rig.at(forger).shell(`ip address add ${WEB}/32 dev lo`);
    onTestFinished(() =>
      rig
        .at(forger)
        .shell(`ip address delete ${WEB}/32 dev lo`)
        .then(() => {}),
    );
  }
  await expectCalls([NEAR, FAR, STRANGER].map((forger) => [forger, { to: DB, from: WEB, protocol: 'UDP' }, false]));
  expect(await rig.at(DB).ask('heard')).toEqual([]);
  await expectCalls([[WEB, { to: DB, protocol: 'UDP' }, true]]);
  expect(await rig.at(DB).ask('heard')).toEqual([WEB]);
});

test('IPv6 link-local addresses are no way round', async () => {
  const linkLocal = async (space: string, link: string): Promise<string> => {
    await rig.at(space).shell(`ip address add fe80::${space.at(-1)}/64 dev ${link} nodad`);
    return `fe80::${space.at(-1)}%eth0`;
  };
  const [db, near, node] = [
    await linkLocal(DB, 'eth0'),
    await linkLocal(NEAR, 'eth0'),
    await linkLocal(A, 'holdfast0'),
  ];
  const calls = (passes: boolean): Expectation[] => [
    [NEAR, { to: db }, passes],
    [DB, { to: near }, passes],
    [DB, { to: node }, passes],
  ];
  await Promise.all(
    [A, B].map((host) =>
      rig
        .at(host)
        .ask('remove')
        .then(() => rig.at(host).ask('forget')),
    ),
  );
  await expectCalls(calls(true));
  await enforce(shop(closedDb));
  await expectCalls(calls(false));
});

test("a new pod at a former pod's address has none of its rights until the node knows it", async () => {
  await enforce(shop(dbFor('near')));
  const calls = (passes: boolean): Expectation[] => [
    [NEAR, { to: DB }, passes],
    [NEAR, { to: FAR }, passes],
    [FAR, { to: NEAR }, passes],
  ];
  await rig.plug(NEAR, 'veth123');
  await expectCalls(calls(false));
  await rig.plug(NEAR, linkOf(NEAR));
  await expectCalls(calls(true));
});

test('with the latch, a flush opens nothing, and its tables go with their holder', async () => {
  const cluster = shop(dbFor('web'));
  const host = rig.at(A);
  await enforce(cluster);
  const folder = await mkdtemp(join(tmpdir(), 'latch-'));
  const holder = spawn('nsenter', ['--net', '--target', String(host.child.pid), ...holderCommand(folder)]);
  holder.stdin.end(LATCH_RULES);
  onTestFinished(async () => {
    holder.kill();
    await rm(folder, { recursive: true });
  });
  await expect.poll(() => host.shell('nft list tables'), { timeout: 20_000 }).toContain('holdfast-latch');
  // So that IPv6 crosses the bridge unseen by the hooks for IP, as a frame with a VLAN tag does.
  await host.shell('echo 0 > /proc/sys/net/bridge/bridge-nf-call-ip6tables');
  await rig.at(DB).shell('ip address replace fe80::2/64 dev eth0 nodad');
  const forbidden = (passes: boolean): Expectation[] => [
    ...[NEAR, FAR, STRANGER].map((caller): Expectation => [caller, { to: DB }, passes]),
    ...[NEAR, FAR, A].map((to): Expectation => [DB, { to }, passes]),
    [NEAR, { to: 'fe80::2%eth0' }, passes],
  ];
  const allowed = (passes: boolean): Expectation[] => [
    [WEB, { to: DB }, passes],
    [NEAR, { to: FAR }, passes],
    [NEAR, { to: A }, passes],
    [A, { to: DB }, true],
  ];
  await expectCalls([...forbidden(false), ...allowed(true)]);
  await host.shell('nft flush ruleset');
  await rig.at(DB).ask('heard');
  await expectCalls([...forbidden(false), ...allowed(false), [NEAR, { to: DB, protocol: 'UDP' }, false]]);
  expect(await rig.at(DB).ask('heard')).toEqual([]);
  expect(await host.ask('noticeLoss')).toBe(true);
  await enforce(cluster);
  await expectCalls([...forbidden(false), ...allowed(true)]);
  await host.shell('nft flush chain inet holdfast-policy forward');
  await expectCalls(allowed(true));

  holder.kill();
  await once(holder, 'exit');
  await host.shell('nft flush ruleset');
  expect(await host.shell('nft list tables')).toBe('');
  await expectCalls(forbidden(true));
  await host.ask('forget');
});

test('a restart writes nothing, a flush is noticed and mended, and removal leaves no table', async () => {
  const cluster = shop(dbFor('web'));
  const host = rig.at(A);
  await enforce(cluster);
  const before = await host.shell('nft --handle list ruleset');
  await host.ask('forget');
  await enforce(cluster);
  expect(await host.shell('nft --handle list ruleset')).toBe(before);
  for (const flush of ['flush table bridge holdfast-policy', 'delete table inet holdfast-policy', 'flush ruleset']) {
    expect(await host.ask('noticeLoss')).toBe(false);
    await host.shell(`nft ${flush}`);
    expect(await host.ask('noticeLoss')).toBe(true);
    await enforce(cluster);
  }
  await expectCalls([
    [WEB, { to: DB }, true],
    [NEAR, { to: DB }, false],
  ]);
  await host.ask('remove');
  expect(await host.shell('nft list tables')).not.toContain('holdfast-policy');
});
