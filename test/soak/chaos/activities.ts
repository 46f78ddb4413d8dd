import { MINUTE } from '../../../src/base/time.ts';
import { EVERY_POOL, ROLE_LABEL } from '../../../src/model/resources.ts';
import { eventually } from '../../support/eventually.ts';
import { type Activity, REJOINER, type Round } from './schedule.ts';
import { ROLLED_FILE, type World } from './world.ts';

/** Sets an activity up on a healthy cluster, and gives the part of it that the faults are to strike. */
type Prepare = (world: World, round: Round) => Promise<() => Promise<unknown>>;

const PREPARE: Readonly<Record<Activity, Prepare>> = {
  idle: async () => async () => {},

  async join({ lab, names }, { operator, number }) {
    const worker = lab.node(REJOINER);
    const name = `${REJOINER}-${number}`;
    await worker.run('holdfast reset --yes');
    names.set(REJOINER, name);
    await worker.configure({ node: { name } });
    const token = await lab.node(operator).run('holdfast token create');
    return () => worker.run(['holdfast', 'join', token]);
  },

  async rollout(world, { operator, number }) {
    world.rolledOut = `round ${number}`;
    const input = JSON.stringify({
      apiVersion: 'holdfast.dev/v1',
      kind: 'MachineConfig',
      metadata: { name: 'soak', labels: { [ROLE_LABEL]: EVERY_POOL } },
      spec: {
        files: [{ path: ROLLED_FILE, contents: world.rolledOut }],
        disruption: [{ path: ROLLED_FILE, drain: true }],
      },
    });
    return () => world.lab.node(operator).run('holdfast apply -f -', { input });
  },

  renewal:
    async ({ lab }, { strikes }) =>
    () =>
      Promise.all(strikes.map(({ node }) => lab.node(node).run('holdfast certs renew'))),

  backup:
    async ({ lab }, { operator }) =>
    () =>
      lab.node(operator).run('rm -f /tmp/soak.backup; holdfast backup --output /tmp/soak.backup'),
};

/**
 * Runs the round's activity with its faults in the middle of it. A command that a fault cuts short is run again,
 * as its operator would; that is the only help the cluster gets.
 */
export async function during(world: World, round: Round, faults: () => Promise<unknown>): Promise<void> {
  const command = await PREPARE[round.activity](world, round);
  const succeeded = command().then(
    () => true,
    () => false,
  );
  await faults();
  if (!(await succeeded)) {
    await eventually(command, { timeout: 2 * MINUTE, interval: 2000 });
  }
}
