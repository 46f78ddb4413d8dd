// The start-up cost of the command line, beside an empty Node script.
import { runCommand } from '../src/base/command.ts';
import { HOLDFAST } from '../test/support/cli.ts';
import { median, printMarkdown, runsWanted, spread, timed } from './support/measure.ts';

const cases = [
  { name: 'an empty Node script', args: ['/dev/null'] },
  { name: '`holdfast --help`', args: [HOLDFAST, '--help'] },
  { name: '`holdfast init --help`', args: [HOLDFAST, 'init', '--help'] },
  { name: '`holdfast lab --help`', args: [HOLDFAST, 'lab', '--help'] },
].map((each) => ({ ...each, times: [] as number[] }));

// Taking turns spreads the machine's moods over all of them.
for (let run = runsWanted(30); run > 0; run--) {
  for (const { args, times } of cases) {
    times.push(await timed(() => runCommand([process.execPath, ...args])));
  }
}

const floor = median(cases[0]?.times ?? []);
printMarkdown(
  ['Command', 'Time', 'Ratio'],
  cases.map(({ name, times }) => [name, spread(times, 'ms'), (median(times) / floor).toFixed(2)]),
);
