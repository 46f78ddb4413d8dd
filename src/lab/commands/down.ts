import type { Command } from 'commander';
import { confirm, examples, type JsonOption, print, report } from '../../runtime/cli/output.ts';
import { labExists, removeLab } from '../lifecycle.ts';
import { chosenLab, verb } from './options.ts';

export function defineDown(parent: Command): void {
  verb(parent, 'down', 'stop a lab and delete its nodes')
    .option('-y, --yes', 'do not ask')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast lab down', 'holdfast lab down --name trial --yes'))
    .action(async (options: JsonOption & { readonly yes?: boolean }, command: Command) => {
      const lab = chosenLab(command);
      if (!(await labExists(lab))) {
        report(options, { name: lab.name, removed: false }, () => print(`There is no lab named "${lab.name}".`));
        return;
      }
      // Labs are made to be thrown away, so a script is not asked.
      if (process.stdin.isTTY) {
        await confirm(`Delete the lab "${lab.name}" and everything on its nodes?`, options);
      }
      await removeLab(lab);
      report(options, { name: lab.name, removed: true }, () => print(`The lab "${lab.name}" is gone.`));
    });
}
