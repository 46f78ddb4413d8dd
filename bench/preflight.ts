// How long preflight holds up init: all its checks, in a process that has loaded them and run nothing yet.
import { fileURLToPath } from 'node:url';
import { features } from '../src/app/features.ts';
import { runCommand } from '../src/base/command.ts';
import { preflight } from '../src/features/preflight/preflight.ts';
import { configSchema } from '../src/model/config/schema.ts';
import { allChecks, registerFeatures } from '../src/runtime/features.ts';
import { printMarkdown, runsWanted, spread, timed } from './support/measure.ts';

registerFeatures(features);

if (process.argv.includes('--once')) {
  const config = configSchema.parse({});
  await allChecks();
  console.log(await timed(() => preflight({ role: 'server', config })));
} else {
  const times: number[] = [];
  for (let left = runsWanted(9); left > 0; left--) {
    const again = [process.execPath, ...process.execArgv, fileURLToPath(import.meta.url), '--once'];
    times.push(Number(await runCommand(again)));
  }
  printMarkdown(['What', 'Time'], [['Every check of a server', spread(times, 'ms')]]);
}
