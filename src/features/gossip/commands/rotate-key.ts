import type { Command } from 'commander';
import { MINUTE } from '../../../base/time.ts';
import { examples, type JsonOption, print, report } from '../../../runtime/cli/output.ts';
import type { RotationResult } from '../cluster/rotation.ts';
import { askDaemon } from './ask.ts';

export function define(command: Command): void {
  command
    .description('change the key that encrypts gossip on every node; run it on a server')
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast gossip rotate-key'))
    .action(async (options: JsonOption) => {
      const result = await askDaemon<RotationResult>({ path: '/v1/gossip/rotate-key', body: {}, timeout: 10 * MINUTE });
      report(options, result, ({ updated, pending }) => {
        print(`The new key is in use on ${updated.length} of ${updated.length + pending.length} nodes.`);
        if (pending.length > 0) {
          print(`Out of reach, and will fetch it when back: ${pending.join(', ')}`);
        }
      });
    });
}
