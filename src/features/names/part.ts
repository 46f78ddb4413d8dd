import { unlessMissing } from '../../base/clients/kubernetes.ts';
import { Watched } from '../../base/tasks.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { KeptObjects, Part } from '../../runtime/feature.ts';
import { waitUntil } from '../../runtime/parts.ts';
import { coreDns } from './coredns.ts';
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
    objects: dnsObjects(context),
  };
}

function dnsObjects({ api, cluster, installed }: NodeContext): KeptObjects {
  return {
    list: () => coreDns(cluster.value, installed.value.images.coredns),
    on: [installed],
    // A pod's token names the account by its uid, and the kubelet would not replace it for most of an hour.
    async onRemade({ kind }) {
      if (kind === 'ServiceAccount') {
        const annotations = { 'kubectl.kubernetes.io/restartedAt': new Date().toISOString() };
        const path = '/apis/apps/v1/namespaces/kube-system/daemonsets/coredns';
        await unlessMissing(api.patch(path, { spec: { template: { metadata: { annotations } } } }));
      }
    },
  };
}
