import type { Command } from 'commander';
import type { Progress } from '../../../base/progress.ts';
import { monotonic, parseDuration, SECOND, sleep } from '../../../base/time.ts';
import {
  examples,
  type JsonOption,
  print,
  printStyled,
  report,
  terminalProgress,
} from '../../../runtime/cli/output.ts';
import { readState } from '../../../runtime/state.ts';
import { judgeCluster, type Validation } from '../validate/judge.ts';
import type { Flaw } from '../validate/judgement.ts';
import { observeCluster } from '../validate/observe.ts';

interface Options extends JsonOption {
  readonly wait?: string;
}

const COLOURS = { ok: 'green', failed: 'red', unknown: 'yellow' } as const;
const PROBLEMS_SHOWN = 20;

export function define(command: Command): void {
  command
    .addOption(command.createOption('--wait [duration]', 'keep checking until the cluster is healthy').preset('5m'))
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      '\nRun it on a server. It exits with 1 unless every check passes, and works with the API down.',
    )
    .addHelpText('after', examples('holdfast validate', 'holdfast validate --wait 10m'))
    .action(async (options: Options) => {
      const validation = await validateCluster(options.wait ? parseDuration(options.wait) : 0, terminalProgress());
      report(options, validation, printValidation);
      process.exitCode = validation.healthy ? 0 : 1;
    });
}

/** Judges the cluster from this server, again and again for up to `wait` milliseconds until it is healthy. */
async function validateCluster(wait: number, progress: Progress): Promise<Validation> {
  const { cluster } = await readState('server');
  const end = monotonic() + wait;
  let lastTold = '';
  for (;;) {
    const validation = judgeCluster(await observeCluster(cluster));
    if (validation.healthy || monotonic() >= end) {
      return validation;
    }
    const waitingFor = validation.checks.flatMap(({ id, result }) => (result === 'ok' ? [] : [id])).join(', ');
    if (waitingFor !== lastTold) {
      progress.step(`Waiting for ${waitingFor}`);
      lastTold = waitingFor;
    }
    await sleep(Math.max(0, Math.min(SECOND, end - monotonic())));
  }
}

function printProblems(problems: readonly Flaw[]): void {
  for (const { node, message, id, fix } of problems.slice(0, PROBLEMS_SHOWN)) {
    print(`           ${node ? `${node}: ` : ''}${message.replaceAll('\n', ' ')}${id ? ` (${id})` : ''}`);
    if (fix) {
      print(`             ${fix.replaceAll('\n', ' ')}`);
    }
  }
  if (problems.length > PROBLEMS_SHOWN) {
    print(`           and ${problems.length - PROBLEMS_SHOWN} more, which --json lists`);
  }
}

function printValidation({ healthy, checks, warnings }: Validation): void {
  for (const { id, result, summary, problems } of checks) {
    printStyled(COLOURS[result], `${result.padEnd(8)} ${id.padEnd(14)} ${summary}`);
    printProblems(problems);
  }
  if (warnings.length > 0) {
    printStyled('yellow', 'warnings');
    printProblems(warnings);
  }
  const first = checks.flatMap(({ problems }) => problems).find(({ node }) => node)?.node;
  const next = first ? ` Start with ${first}: run "holdfast doctor" there.` : '';
  print(healthy ? '\nThe cluster is healthy.' : `\nThe cluster is not healthy.${next}`);
}
