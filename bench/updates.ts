// What holdfast itself adds to each node's turn in a roll-out, and how long planning takes for a large pool.

import { planPool } from '../src/features/rollouts/rollout/planner.ts';
import { poolStatus } from '../src/features/rollouts/rollout/pool-status.ts';
import type { NodeEvent } from '../src/runtime/events.ts';
import { type TestLab, withLab } from '../test/support/lab.ts';
import { machine, poolInput } from '../test/support/updates/machines.ts';
import { machineConfig, pool } from '../test/support/updates/manifests.ts';
import { printMarkdown, runsWanted, spread, timed } from './support/measure.ts';

const SIMULATED_NODES = 5000;
const runs = runsWanted(3);

/** One pass of the leading server over a pool of which a third is updated and one node in fifty is down. */
function planOnce(): Promise<number> {
  const machines = Array.from({ length: SIMULATED_NODES }, (_, index) =>
    machine(`node${index}`, { status: { config: index % 3 === 0 ? 'new' : 'old' }, node: { ready: index % 50 !== 0 } }),
  );
  return timed(async () => {
    const plan = planPool(poolInput(machines, { spec: { maxUnavailable: '10%' } }));
    poolStatus({ metadata: { name: 'worker' } }, { rendered: 'new', target: 'new' }, machines, plan);
    if (plan.actions.length === 0) {
      throw new Error('the plan is empty');
    }
  });
}

async function lastBegan(lab: TestLab, node: string): Promise<number> {
  const line = await lab.node(node).run(`grep '"action":"began"' /var/lib/holdfast/events/current.jsonl | tail -1`);
  return Date.parse((JSON.parse(line) as NodeEvent).time);
}

/**
 * The time from one worker's start to the next one's. The change asks for a drain but no reboot, and the workers have
 * no pods, so all of it is holdfast's: cordon, drain, journal, write, health check, uncordon and the next order.
 */
async function turn(lab: TestLab, minHealthy: string | undefined, contents: string): Promise<number> {
  const path = '/etc/benchmark.conf';
  const config = machineConfig('50-benchmark', 'worker', {
    files: [{ path, contents }],
    disruption: [{ path, drain: true }],
  });
  const input = JSON.stringify({
    kind: 'List',
    items: [pool('worker', { minHealthy, firstMinHealthy: minHealthy ?? '2s' }), config],
  });
  await lab.node('server1').run('holdfast apply -f - --wait --timeout 60s', { input });
  return (await lastBegan(lab, 'worker2')) - (await lastBegan(lab, 'worker1'));
}

const planning: number[] = [];
for (let run = 0; run < runs; run++) {
  planning.push(await planOnce());
}

const usual: number[] = [];
const bare: number[] = [];
await withLab({ servers: 1, workers: 2 }, async (lab) => {
  for (let run = 0; run < runs; run++) {
    usual.push(await turn(lab, undefined, `usual ${run}`));
    bare.push(await turn(lab, '0s', `bare ${run}`));
  }
});

printMarkdown(
  ['What', `Median (range) of ${runs} runs`],
  [
    ["One node's turn, outside eviction and boot", spread(usual, 'ms')],
    ['The same with `minHealthy: 0s`', spread(bare, 'ms')],
    [`Planning for ${SIMULATED_NODES.toLocaleString('en')} simulated nodes`, spread(planning, 'ms')],
  ],
);
