import type { Command } from 'commander';
import { examples, type JsonOption, printTable, report } from '../../../runtime/cli/output.ts';
import * as routes from '../routes.ts';
import { askDaemon } from './ask.ts';

export function define(command: Command): void {
  command
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast members', 'holdfast members --json'))
    .action(async (options: JsonOption) => {
      report(options, await askDaemon(routes.members, {}), ({ members }) => {
        const rows = members.map(({ name, address, role, state }) => [name, address, role, state]);
        printTable(['NAME', 'ADDRESS', 'ROLE', 'STATE'], rows);
      });
    });
}
