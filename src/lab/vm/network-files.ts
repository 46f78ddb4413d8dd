import { join } from 'node:path';
import { writeDurably } from '../../base/files.ts';
import { addressOf, HUB_HOST, macOf, resolverOf } from '../addresses.ts';
import type { Site } from '../driver.ts';

/** In the node's folder. The VM sees it as /etc/systemd/network. */
export const NETWORK_FOLDER = 'network';

export async function writeNetworkFiles({ plan, wiring, folder }: Site): Promise<void> {
  for (let network = 0; network < wiring.networks; network++) {
    const lines = ['[Match]', `MACAddress=${macOf(network, wiring.serial)}`, '[Network]'];
    if (network > 0 || !wiring.unaddressed) {
      lines.push(`Address=${addressOf(network, wiring.host)}/24`);
    }
    if (network === 0 && !wiring.unaddressed) {
      lines.push(`Gateway=${addressOf(0, HUB_HOST)}`, `DNS=${resolverOf(plan)}`);
    }
    await writeDurably(join(folder, NETWORK_FOLDER, `10-eth${network}.network`), `${lines.join('\n')}\n`, 0o644);
  }
}
