import type { Command } from 'commander';
import { BadInput } from '../../../base/errors.ts';
import {
  confirm,
  examples,
  type JsonOption,
  print,
  printTable,
  report,
  terminalProgress,
} from '../../../runtime/cli/output.ts';
import { nodeApi } from '../../../runtime/clients.ts';
import { parsePins } from '../../components/pins.ts';
import { printDrain } from '../../rollouts/print-preview.ts';
import type { Change } from '../plan.ts';
import { type UpgradeResult, upgrade } from '../upgrade.ts';

interface Options extends JsonOption {
  readonly self?: boolean;
  readonly dryRun?: boolean;
  readonly wait: boolean;
  readonly yes?: boolean;
}

const ENDINGS: Readonly<Record<UpgradeResult['outcome'], string>> = {
  planned: 'Nothing was fetched or changed. Nodes would go one at a time, servers first, after a backup.',
  unchanged: 'Every node already runs these versions.',
  started: 'The upgrade has started. Follow it with "holdfast rollout status".',
  done: 'Every node runs the new versions.',
};

export function define(command: Command): void {
  command
    .argument('[versions...]', 'a version of Kubernetes, or COMPONENT=VERSION')
    .option('--self', 'put the holdfast that runs this command on every node')
    .option('--dry-run', 'show the plan, and change nothing')
    .option('--no-wait', 'return once the roll-out has started')
    .option('-y, --yes', 'do not ask')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples(
        'holdfast upgrade 1.34.3 --dry-run',
        'holdfast upgrade 1.34.3 etcd=3.5.32',
        '/path/to/newer/bin/holdfast upgrade --self',
      ),
    )
    .action(run);
}

async function run(words: string[], options: Options): Promise<void> {
  const { self = false, dryRun = false, wait } = options;
  if (words.length === 0 && !self) {
    throw new BadInput('there is nothing to upgrade to', {
      fix: 'Give a version, such as 1.34.3 or etcd=3.5.32, or --self.',
    });
  }
  const progress = terminalProgress();
  const ask = (changes: readonly Change[], interruptsApi: boolean, news: readonly string[]): Promise<void> => {
    for (const line of news) {
      progress.warn(line);
    }
    const what = new Set(changes.map(({ component, to }) => `${component} to ${to}`));
    const nodes = new Set(changes.map(({ node }) => node)).size;
    const question = `Take ${[...what].join(', ')} on ${nodes === 1 ? '1 node' : `${nodes} nodes`}?`;
    const downtime = interruptsApi ? ' With fewer than three servers, the API will be away while one restarts.' : '';
    return confirm(
      nodes === 0
        ? 'No node that answers changes. Ask for these versions, in place of any unfinished upgrade?'
        : `${question}${downtime}`,
      options,
    );
  };
  const request = { pins: parsePins(words), self, dryRun, wait, progress, confirm: ask };
  report(options, await upgrade(nodeApi(), request), ({ outcome, changes, backup, down, drains = {}, news = [] }) => {
    if (changes.length > 0) {
      printTable(
        ['NODE', 'COMPONENT', 'FROM', 'TO'],
        changes.map(({ node, component, from, to }) => [node, component, from, to]),
      );
    }
    for (const line of news) {
      print(line);
    }
    for (const [node, drain] of Object.entries(drains)) {
      print(`The drain of ${node}:`);
      printDrain(drain);
    }
    const ending = ENDINGS[outcome === 'planned' && changes.length === 0 ? 'unchanged' : outcome];
    print(down.length > 0 ? ending.replace('Every node', 'Every node that is up') : ending);
    if (down.length > 0) {
      print(`Down, and upgraded on return: ${down.join(', ')}.`);
    }
    if (backup !== undefined) {
      print(`The backup from before the upgrade is ${backup}.`);
    }
  });
}
