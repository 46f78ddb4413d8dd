import type { Command } from 'commander';
import { examples, type JsonOption, print, printTable, report } from '../../runtime/cli/output.ts';
import type { Lab } from '../layout.ts';
import { listLabs } from '../lifecycle.ts';
import { describeLab, HubGone, type NodeState } from '../protocol.ts';
import { chosenLab, chosenName, verb } from './options.ts';

interface Listed {
  readonly name: string;
  readonly running: boolean;
  readonly nodes: readonly NodeState[];
}

export function printNodes(nodes: readonly NodeState[]): void {
  const network = ({ link, loss, unaddressed }: NodeState): string =>
    [link, loss > 0 && `${loss}% loss`, unaddressed && 'no address'].filter(Boolean).join(', ');
  printTable(
    ['NODE', 'ADDRESS', 'POWER', 'NETWORK', 'BOOTS'],
    nodes.map((node) => [node.name, node.addresses.join(' '), node.power, network(node), String(node.boots)]),
  );
}

async function look(lab: Lab): Promise<Listed> {
  try {
    return { name: lab.name, running: true, nodes: (await describeLab(lab)).nodes };
  } catch (error) {
    if (error instanceof HubGone) {
      return { name: lab.name, running: false, nodes: [] };
    }
    throw error;
  }
}

function printLabs({ labs }: { labs: readonly Listed[] }): void {
  if (labs.length === 0) {
    print('There are no labs. Start one with "holdfast lab up".');
  }
  for (const [index, { name, running, nodes }] of labs.entries()) {
    const gap = index > 0 ? '\n' : '';
    if (running) {
      print(`${gap}Lab "${name}"`);
      printNodes(nodes);
    } else {
      print(`${gap}Lab "${name}" has stopped. Clear it away with "holdfast lab down --name ${name}".`);
    }
  }
}

export function defineList(parent: Command): void {
  verb(parent, 'list', 'show the labs and their nodes')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast lab list', 'holdfast lab list --name trial --json'))
    .action(async (options: JsonOption, command: Command) => {
      const only = chosenName(command) === undefined ? undefined : chosenLab(command).name;
      const labs = (await listLabs()).filter((lab) => only === undefined || lab.name === only);
      report(options, { labs: await Promise.all(labs.map(look)) }, printLabs);
    });
}
