import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import { isLoggedSince } from '../../../base/clients/journal-time.ts';
import { BadInput, codeOf, Failure } from '../../../base/errors.ts';
import { DAEMON_UNIT, NODE_GUARD_UNIT, PROGRAM_NAMES, unitOf } from '../../../model/program.ts';
import { examples, interruption, type JsonOption, print, printJsonLine } from '../../../runtime/cli/output.ts';
import { isGuarded } from '../../../runtime/guarded.ts';
import { componentName, parseCount, parseSince } from './options.ts';

interface Options extends JsonOption {
  readonly follow?: boolean;
  readonly since?: Date;
  readonly lines?: number;
  readonly previousBoot?: boolean;
}

const CHOICES = ['daemon', ...PROGRAM_NAMES].join(', ');

export function define(command: Command): void {
  command
    .argument('<component>', CHOICES)
    .option('-f, --follow', 'keep printing lines as they come')
    .option('--since <when>', 'only from this long ago, such as 15m, or from this date and time', (text) =>
      parseSince(text),
    )
    .option('-n, --lines <count>', 'show only the last so many (default: 200, or all with --since)', parseCount)
    .option('--previous-boot', 'the boot before this one, if the journal keeps it')
    .option('--json', "print the journal's entries as JSON, one a line")
    .addHelpText(
      'after',
      examples('holdfast logs kubelet --follow', 'holdfast logs etcd --since 10m', 'holdfast logs daemon'),
    )
    .action(showLogs);
}

export function unitNamed(component: string, guarded: boolean): string {
  const name = componentName(component);
  if (guarded) {
    if (name === 'daemon' || name === 'guard') {
      return NODE_GUARD_UNIT;
    }
    throw new Failure(`on a guarded node holdfast has no log of "${component}", only the guard's own`, {
      fix: `Use "holdfast logs guard". The distribution's programs log to their units' journals, or as static pods to /var/log/pods; "holdfast doctor" reads both.`,
    });
  }
  const program = PROGRAM_NAMES.find((known) => known === name);
  if (!program && name !== 'daemon') {
    throw new BadInput(`there is no component named "${component}"`, { fix: `Use one of: ${CHOICES}.` });
  }
  return program ? unitOf(program) : DAEMON_UNIT;
}

async function showLogs(component: string, options: Options): Promise<void> {
  const { follow, since, json, previousBoot, lines = since ? 'all' : 200 } = options;
  const unit = unitNamed(component, await isGuarded());
  const args = [
    ...['--quiet', '--no-pager', '--no-hostname', '--all', `--unit=${unit}`, `--lines=${lines}`],
    `--output=${json ? 'json' : 'short-iso'}`,
    ...(since && lines === 'all' ? [`--since=@${Math.floor(since.getTime() / 1000)}`] : []),
    ...(previousBoot ? ['--boot=-1'] : []),
    ...(follow ? ['--follow'] : []),
  ];
  const signal = interruption();
  const journal = spawn('journalctl', args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const stop = (): void => void journal.kill();
  signal.addEventListener('abort', stop);
  process.once('exit', stop);
  let shown = 0;
  createInterface({ input: journal.stdout }).on('line', (line) => {
    if (shown === 0 && since && !isLoggedSince(line, since.getTime())) {
      return;
    }
    shown++;
    if (json) {
      printJsonLine(JSON.parse(line));
    } else {
      print(line);
    }
  });
  const [code] = await once(journal, 'close').catch((cause: unknown) => {
    throw codeOf(cause) === 'ENOENT' ? new Failure('journalctl is not installed', { cause }) : cause;
  });
  if (code !== 0 && !signal.aborted) {
    throw new Failure(`journalctl could not read the log of ${unit}`);
  }
  if (shown === 0 && !follow) {
    console.error(
      `The journal has no such lines of ${unit}.${process.getuid?.() === 0 ? '' : ' Try again with sudo.'}`,
    );
  }
}
