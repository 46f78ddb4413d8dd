import { unlessMissing } from '../../base/clients/kubernetes.ts';
import { Watched } from '../../base/tasks.ts';
import type { AddOnState } from '../../model/add-on.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { KeptObjects, Part } from '../../runtime/feature.ts';
import type { Manifest } from '../../runtime/objects/objects.ts';
import { waitUntil } from '../../runtime/parts.ts';
import { isAgreed } from '../../runtime/switches.ts';
import { coreDns, extraCoreDns } from './coredns.ts';
import { keepNames } from './loops.ts';
import { withdrawingDns } from './lost-dns.ts';
import type { NameCounters } from './server.ts';

export async function start(context: NodeContext): Promise<Part> {
  const counters: NameCounters = { answered: 0, dropped: 0 };
  const written = new Watched(false);
  const isServer = context.node.value.role === 'server';
  return {
    tasks: [...keepNames(context, counters, written), ...(isServer ? [withdrawingDns(context)] : [])],
    gates: [waitUntil(written, 'etcd', "its peers' names in the hosts file")],
    status: () => ({ nameServer: counters }),
    addOns: isServer ? [{ describe: () => describeDns(context) }] : [],
    objects: dnsObjects(context),
  };
}

function describeDns(context: NodeContext): AddOnState {
  const { extra } = context.config.value.dns;
  const more = extra.replicas > 0 ? `, and ${extra.replicas} more` : '';
  return isAgreed(context, 'dns.enabled: false') === false
    ? { id: 'dns', state: 'on', summary: `one CoreDNS on each server${more}` }
    : { id: 'dns', state: 'off', summary: 'names resolve only through a replacement for CoreDNS' };
}

function dnsObjects(context: NodeContext): KeptObjects {
  const { api, cluster, config, installed, agreed } = context;
  const objects = (): Record<'wanted' | 'unwanted', Manifest[]> => {
    const [{ dns }, image] = [config.value, installed.value.images.coredns];
    const [base, extra] = [coreDns(cluster.value, dns, image), extraCoreDns(dns, image)];
    const isOff = isAgreed(context, 'dns.enabled: false');
    if (isOff !== false) {
      // The pods go before the account and the config that they run with.
      return { wanted: [], unwanted: isOff ? [extra, ...base.toReversed()] : [] };
    }
    return dns.extra.replicas > 0 ? { wanted: [...base, extra], unwanted: [] } : { wanted: base, unwanted: [extra] };
  };
  return {
    list: () => objects().wanted,
    unwanted: () => objects().unwanted,
    on: [installed, config, agreed],
    // A pod's token names the account by its uid, and the kubelet would not replace it for most of an hour.
    async onRemade({ kind }) {
      if (kind === 'ServiceAccount') {
        const annotations = { 'kubectl.kubernetes.io/restartedAt': new Date().toISOString() };
        for (const owner of ['daemonsets/coredns', 'deployments/coredns-extra']) {
          const path = `/apis/apps/v1/namespaces/kube-system/${owner}`;
          await unlessMissing(api.patch(path, { spec: { template: { metadata: { annotations } } } }));
        }
      }
    },
  };
}
