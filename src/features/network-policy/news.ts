import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Config } from '../../model/config/schema.ts';
import { flagValue } from '../../model/places.ts';
import type { NodeState } from '../../runtime/state.ts';
import { type NetworkPolicy, POLICIES, type PodWithPorts, podFactsIn } from './objects.ts';
import { indexPods } from './selection.ts';

/** Release 0.1 accepted policies and ignored them. */
export async function news(api: Kubernetes, config: Config, { cluster }: NodeState): Promise<string[]> {
  const willEnforce = cluster.network === 'builtin' && config.networkPolicy.enabled;
  const policies = willEnforce ? await api.list<NetworkPolicy>(POLICIES) : [];
  if (policies.length === 0) {
    return [];
  }
  const pods = (await api.list<PodWithPorts>('/api/v1/pods')).flatMap((pod) => podFactsIn(pod) ?? []);
  const select = indexPods(pods, new Map());
  const proxy = config.programs['kube-proxy'];
  const isIpvs = (flagValue(proxy.extraArgs, 'proxy-mode') ?? proxy.config.mode) === 'ipvs';
  return [
    ...policies.map(({ metadata: { namespace = '', name }, spec }) => {
      const { length } = select(namespace, spec.podSelector);
      const directions = spec.policyTypes.join(' and ').toLowerCase();
      return `NetworkPolicy ${namespace}/${name} has been ignored, and will now limit the ${directions} of ${length === 1 ? '1 pod' : `${length} pods`}.`;
    }),
    'While there is any policy, every pod, selected or not, may send only IPv4, and only from its own address.',
    'Open connections that these policies forbid will be cut, and every node needs the package nftables. To upgrade without them, save and delete them first.',
    ...(isIpvs
      ? ["Policies cannot be enforced in kube-proxy's IPVS mode, which will be a fault. Change the mode first."]
      : []),
  ];
}
