import type { Command } from 'commander';
import { ports } from '../../../model/ports.ts';
import { examples, type JsonOption, print, report } from '../../../runtime/cli/output.ts';
import { meet, rotateKey } from '../routes.ts';
import { parseEndpoint } from '../wire/endpoint.ts';
import { askDaemon } from './ask.ts';
import { define as defineRun } from './run.ts';

export function define(command: Command): void {
  defineRotateKey(command.command('rotate-key'));
  defineMeet(command.command('meet'));
  defineRun(command.command('run'));
}

function defineRotateKey(command: Command): void {
  command
    .description('change the key that encrypts gossip on every node; run it on a server')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast gossip rotate-key'))
    .action(async (options: JsonOption) => {
      const result = await askDaemon(rotateKey, {});
      report(options, result, ({ updated, pending }) => {
        print(`The new key is in use on ${updated.length} of ${updated.length + pending.length} nodes.`);
        if (pending.length > 0) {
          print(`Out of reach, and will fetch it when back: ${pending.join(', ')}`);
        }
      });
    });
}

function defineMeet(command: Command): void {
  command
    .description('tell this node where another now is, after every address has changed at once')
    .argument('<address>', "another node's IP address or DNS name")
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast gossip meet 192.168.7.20'))
    .action(async (target: string, options: JsonOption) => {
      const met = await askDaemon(meet, { address: parseEndpoint(target, ports.gossip).host });
      report(options, met, ({ name, address }) => print(`Met ${name} at ${address}. See "holdfast members".`));
    });
}
