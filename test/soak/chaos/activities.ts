import assert from 'node:assert/strict';
import type { Node } from '../../../src/base/clients/kubernetes-types.ts';
import { readRollout } from '../../../src/features/rollouts/rollout/report.ts';
import type { Standing } from '../../../src/features/rotation/routes.ts';
import { EVERY_POOL } from '../../../src/model/resources.ts';
import { eventually } from '../../support/eventually.ts';
import { anotherBuild } from '../../support/lifecycle.ts';
import { clusterConfig } from '../../support/updates/cluster-config.ts';
import { machineConfig } from '../../support/updates/manifests.ts';
import { askDaemon } from './checks.ts';
import { type Activity, REJOINER, type Round } from './schedule.ts';
import { PATIENCE, QUICK, ROLLED_FILE, type World } from './world.ts';

export interface Work {
  /** Runs beside the first faults, and again if they cut it short. */
  readonly command?: () => Promise<unknown>;
  /** For work that the cluster carries on by itself: throws, with what is left, until it is done. */
  readonly assertDone?: () => Promise<unknown>;
}

/** A node whose own file was mistyped in its turn is passed over until the operator resumes, as the manual says. */
async function assertRolledOut({ api, lab }: World, { operator, waves }: Round): Promise<void> {
  const left = (await readRollout(api)).pools.filter(({ state }) => state !== 'Updated');
  const nodes = left.flatMap((pool) => pool.nodes).filter(({ state }) => state !== 'Updated');
  const mistyped = waves.flat().flatMap(({ fault, node }) => (fault === 'mistyped-flag' ? [node] : []));
  if (
    nodes.some(
      ({ name, state }) => ['Refused', 'RolledBack'].includes(state) && mistyped.some((node) => name.startsWith(node)),
    )
  ) {
    await lab.node(operator).run('holdfast rollout resume');
  }
  const told = [
    ...left.map(({ name, state, reason = '' }) => `${name} is ${state} ${reason}`),
    ...nodes.map(({ name, state, waitingFor }) => `${name} is ${state} ${waitingFor}`),
  ];
  assert.ok(left.length === 0, told.join('; '));
}

/** Each sets its activity up on a healthy cluster, and gives the part of it that the faults are to strike. */
export const PREPARE: Readonly<Record<Activity, (world: World, round: Round) => Promise<Work>>> = {
  idle: async () => ({}),

  async join({ lab, names }, { operator, number }) {
    const worker = lab.node(REJOINER);
    const name = `${REJOINER}-${number}`;
    await worker.run('holdfast reset --yes');
    names.set(REJOINER, name);
    await worker.configure({ node: { name } });
    const token = await lab.node(operator).run('holdfast token create');
    return { command: () => worker.run(['holdfast', 'join', token]) };
  },

  async renewal({ lab }, { waves: [strikes = []] }) {
    const left = new Set(strikes.map(({ node }) => node));
    const renew = (node: string) =>
      lab
        .node(node)
        .run('holdfast certs renew')
        .then(() => left.delete(node));
    return {
      async command() {
        const runs = [...left].map(renew);
        // A second try must not begin beside the first.
        await Promise.allSettled(runs);
        await Promise.all(runs);
      },
    };
  },

  backup: async ({ lab }, { operator }) => ({
    command: () => lab.node(operator).run('rm -f /tmp/soak.backup; holdfast backup --output /tmp/soak.backup'),
  }),

  async rollout(world, round) {
    world.rolledOut = `round ${round.number}`;
    const config = machineConfig('soak', EVERY_POOL, {
      files: [{ path: ROLLED_FILE, contents: world.rolledOut }],
      disruption: [{ path: ROLLED_FILE, drain: true }],
    });
    return {
      command: () => world.lab.node(round.operator).run('holdfast apply -f -', { input: JSON.stringify(config) }),
      assertDone: () => assertRolledOut(world, round),
    };
  },

  async config(world, round) {
    const maxPods = 111 + (round.number % 130);
    const programs = {
      kubelet: { config: { maxPods } },
      'kube-apiserver': { extraArgs: { 'event-ttl': `${60 + round.number}m` } },
    };
    const input = JSON.stringify(clusterConfig('cluster', { programs }));
    await world.lab.node(round.operator).run('holdfast apply -f -', { input });
    return {
      async assertDone() {
        await assertRolledOut(world, round);
        type Sized = Node & { status?: { capacity?: { pods?: string } } };
        for (const { metadata, status } of await world.api.list<Sized>('/api/v1/nodes', QUICK)) {
          assert.ok(status?.capacity?.pods === String(maxPods), `the kubelet of ${metadata.name} lacks the setting`);
        }
      },
    };
  },

  async rotation({ lab, servers }, { operator, keys }) {
    const began = Date.now();
    // It is refused while a roll-out is at work, as on a worker that has just joined.
    await eventually(() => lab.node(operator).run(`holdfast certs rotate ${keys} --yes`), PATIENCE);
    return {
      async assertDone() {
        for (const name of servers) {
          const { rotation } = await askDaemon<{ rotation?: Standing }>(lab.node(name), '/v1/status');
          const isDone = rotation?.state === 'done' && Date.parse(rotation.startedAt) >= began;
          assert.ok(isDone, `${name} is in the phase ${rotation?.phase}, and waits for ${rotation?.waitingFor}`);
        }
      },
    };
  },

  async upgrade(world, round) {
    const server = world.lab.node(round.operator);
    const name = `build-${round.number}`;
    const build = await anotherBuild(server, name, `$a// ${name}`);
    const { changes } = await server.json<{ changes: { to: string }[] }>(
      `${build} upgrade --self --yes --no-wait --json`,
    );
    assert.equal(changes.length, world.names.size, 'the upgrade is not for every node');
    world.release = changes[0]?.to;
    return { assertDone: () => assertRolledOut(world, round) };
  },
};
