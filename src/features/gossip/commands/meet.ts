import type { Command } from 'commander';
import { MINUTE } from '../../../base/time.ts';
import { ports } from '../../../model/ports.ts';
import { examples, type JsonOption, print, report } from '../../../runtime/cli/output.ts';
import type { MemberRow } from '../cluster/presence.ts';
import { parseEndpoint } from '../wire/endpoint.ts';
import { askDaemon } from './ask.ts';

export function define(command: Command): void {
  command
    .description('tell this node where another now is, after every address has changed at once')
    .argument('<address>', "another node's IP address or DNS name")
    .option('--json', 'print JSON')
    .addHelpText('after', examples('holdfast gossip meet 192.168.7.20'))
    .action(async (target: string, options: JsonOption) => {
      const body = { address: parseEndpoint(target, ports.gossip).host };
      const met = await askDaemon<MemberRow>({ path: '/v1/gossip/meet', body, timeout: MINUTE });
      report(options, met, ({ name, address }) => print(`Met ${name} at ${address}. See "holdfast members".`));
    });
}
