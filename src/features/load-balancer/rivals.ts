import { type Kubernetes, type Page, unlessMissing } from '../../base/clients/kubernetes.ts';
import type { Config } from '../../model/config/schema.ts';
import { flagValue } from '../../model/places.ts';

/** Cilium defines its kind whether or not it balances, so there only an object counts. */
const RIVALS = [
  { name: 'MetalLB', group: 'metallb.io', kind: 'ipaddresspools', needsObject: false },
  { name: 'PureLB', group: 'purelb.io', kind: 'servicegroups', needsObject: false },
  { name: "Cilium's load balancer", group: 'cilium.io', kind: 'ciliumloadbalancerippools', needsObject: true },
];

/** Says which other load balancer is installed, if one is. */
export async function findRival(api: Kubernetes, config: Config, signal?: AbortSignal): Promise<string | undefined> {
  const inCloud = flagValue(config.programs.kubelet.extraArgs, 'cloud-provider') === 'external';
  if (inCloud && config.loadBalancer.addresses.length === 0) {
    return 'the nodes have an external cloud provider';
  }
  const { groups } = await api.get<{ groups: { name: string; versions: { groupVersion: string }[] }[] }>('/apis', {
    signal,
  });
  for (const { name, group, kind, needsObject } of RIVALS) {
    for (const { groupVersion } of groups.find((each) => each.name === group)?.versions ?? []) {
      const options = { query: { limit: 1 }, signal };
      const page = await unlessMissing(api.get<Page<unknown>>(`/apis/${groupVersion}/${kind}`, options));
      if (page && (!needsObject || page.items.length > 0)) {
        return `${name} is installed (the API has ${kind}.${group})`;
      }
    }
  }
  return undefined;
}
