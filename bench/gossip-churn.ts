// Replays an autoscaler's churn in the simulator. Arguments: MEMBERS:REPLACED ...
// 1000:10000 takes half an hour, and 5,000 members need NODE_OPTIONS=--max-old-space-size=10000.
import { runChurn } from '../test/support/gossip-simulator/churn.ts';

const DEFAULT_RUNS = ['200:10000', '1000:10000'];
const seed = Number(process.env.SEED ?? 1);

for (const run of process.argv.length > 2 ? process.argv.slice(2) : DEFAULT_RUNS) {
  const [members = 0, replaced = 0] = run.split(':').map(Number);
  const burst = Math.min(replaced, Math.ceil(members / 4));
  const cpuBefore = process.cpuUsage();
  const { before, peak, after, ...rest } = runChurn({ seed, members, replaced, burst });
  const cpuSeconds = Math.round(process.cpuUsage(cpuBefore).user / 1e6);
  console.log(JSON.stringify({ seed, members, replaced, burst, ...rest, cpuSeconds }));
  console.table({ before, peak, after });
  if (rest.revivals > 0 || after.entries > before.entries || after.bytesPerSecond > before.bytesPerSecond * 1.15) {
    console.error(`the dead came back, or state or traffic stayed up (seed ${seed})`);
    process.exitCode = 1;
  }
}
