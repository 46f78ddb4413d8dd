import { runCommand, tryCommand } from '../../base/command.ts';
import type { Traces } from '../../runtime/feature.ts';
import { presentTables } from './guard.ts';
import { floatingIn, type ShownLink } from './kernel.ts';

async function present(): Promise<{ address: string; link: string }[]> {
  return floatingIn(JSON.parse(await runCommand(['ip', '-json', 'address', 'show'])) as ShownLink[]);
}

/** Reset's own stage for packet rules removes the iptables chains. */
export function traces(): Traces {
  return {
    name: 'floating-addresses',
    title: 'Let go of floating addresses',
    list: async () => [
      ...(await present()).map(({ address, link }) => `${address} on ${link}`),
      ...(await presentTables()).map((name) => `nftables table ip ${name}`),
    ],
    async remove() {
      for (const { address, link } of await present()) {
        // It may run out first.
        await tryCommand(['ip', 'address', 'delete', `${address}/32`, 'dev', link]);
      }
      for (const name of await presentTables()) {
        await runCommand(['nft', 'delete', 'table', 'ip', name]);
      }
    },
  };
}
