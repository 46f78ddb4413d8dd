import type { Command } from 'commander';
import {
  confirm,
  examples,
  type JsonOption,
  print,
  printStyled,
  report,
  terminalProgress,
} from '../../../runtime/cli/output.ts';
import { type PlannedStage, reset } from '../reset.ts';
import type { Wishes } from '../sequence.ts';

interface Options extends JsonOption, Wishes {
  readonly yes?: boolean;
  readonly dryRun?: boolean;
}

export function define(command: Command): void {
  command
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'show the list and remove nothing')
    .option('--local', 'reset this host without telling the cluster; follow with "holdfast node remove" on a server')
    .option('--purge', "take no last backup, and delete this host's backups and set-aside data, which hold keys")
    .option('--json', 'print the list and the outcome as JSON')
    .addHelpText('after', examples('holdfast reset --dry-run', 'holdfast reset --yes'))
    .action(run);
}

async function run(options: Options): Promise<void> {
  const result = await reset({
    ...options,
    progress: terminalProgress(),
    async approve(plan) {
      if (!options.json) {
        plan.forEach(printStage);
      }
      if (options.dryRun) {
        return false;
      }
      const count = plan.reduce((total, { items }) => total + items.length, 0);
      await confirm(`Remove holdfast from this host (${count} items)?`, options);
      return true;
    },
  });
  report(options, result, ({ plan, done, kept, keys }) => {
    if (!done) {
      print(plan.length > 0 ? 'Nothing was changed.' : 'There is nothing to remove: this host is not a holdfast node.');
      return;
    }
    if (kept.length > 0) {
      printStage({ name: 'kept', title: 'Kept, as yours or as here before holdfast', items: kept });
    }
    if (keys.length > 0) {
      const title =
        'The keys and data of the cluster remain in these ("holdfast reset --purge" deletes those in /var/lib/holdfast)';
      printStage({ name: 'keys', title, items: keys });
    }
    print('This host is reset.');
  });
}

function printStage({ title, items }: PlannedStage): void {
  printStyled('bold', `${title}:`);
  for (const item of items) {
    print(`  ${item.replaceAll('\n', '\\n')}`);
  }
}
