import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Config } from '../../model/config/schema.ts';
import type { NodeState } from '../../runtime/state.ts';
import { chooseWishes } from './decide.ts';
import { reservedPorts, whyReserved } from './from-nodes.ts';
import { findRival } from './rivals.ts';
import { OF_TYPE, SERVICES, type Service, wishOf } from './services.ts';
import { settingsOf } from './settings.ts';

/** The Services that have been waiting for a load balancer, and the ports that they will take. */
export async function news(api: Kubernetes, config: Config, { cluster }: NodeState): Promise<string[]> {
  const { enabled, addresses } = settingsOf(config);
  const all = (await api.list<Service>(SERVICES, { fieldSelector: OF_TYPE })).flatMap((each) => wishOf(each) ?? []);
  const reserved = reservedPorts(config, cluster);
  const rival = all.length > 0 ? await findRival(api, config) : undefined;
  const { wishes } = chooseWishes(all, { enabled, pool: { ...cluster, addresses }, reserved, rival });
  const where =
    addresses.length > 0 ? 'an address of loadBalancer.addresses' : "each node's address, where they are free";
  return wishes
    .filter((wish) => wish.addresses.length === 0 && (addresses.length > 0 || !whyReserved(wish.ports, reserved)))
    .map(
      ({ key, ports }) =>
        `the LoadBalancer Service ${key} will open the ports ${ports.join(', ')} on ${where}; to prevent that, give it another type first`,
    );
}
