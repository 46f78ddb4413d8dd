import type { Command } from 'commander';
import { confirm, examples, type JsonOption, terminalProgress } from '../../../runtime/cli/output.ts';
import { recoverQuorum } from '../recover.ts';
import { reportRebuilt } from './rebuilt.ts';

export function define(command: Command): void {
  command
    .option('-y, --yes', 'do not ask')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast recover          # on one surviving server, when most are lost for good'))
    .action(async (options: JsonOption & { readonly yes?: boolean }) => {
      reportRebuilt(options, await recoverQuorum(terminalProgress(), (question) => confirm(question, options)));
    });
}
