// A server's own Node and roster entry.
import { hostname } from 'node:os';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { Failure, succeeds } from '../../base/errors.ts';
import { waitFor } from '../../base/retry.ts';
import { loop, type Task } from '../../base/tasks.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { firstTaintsOf } from '../../runtime/kubelet-marks.ts';
import {
  createNode,
  DRILL_TAINT,
  HOST_NAME_ANNOTATION,
  NODES,
  serverTaints,
  setServerTaints,
} from '../../runtime/nodes.ts';
import { applyAll } from '../../runtime/objects/objects.ts';
import { ownServerApi } from '../../runtime/own-api.ts';
import { amendRoster, enrol } from '../../runtime/roster.ts';
import { systemNamespace } from './access.ts';

export function register(context: NodeContext): Task {
  const { node, ready } = context;
  return loop({ name: 'registration', interval: HOUR, on: [ready, node] }, async (signal) => {
    if (node.value.registered || !ready.value.has('etcd')) {
      return;
    }
    const local = ownServerApi();
    try {
      if (ready.value.has('kube-apiserver') || (await servesNewCluster(context, local, signal))) {
        await registerFirstServer(context, local, signal);
      }
    } finally {
      local.close();
    }
  });
}

/**
 * A new cluster's API server takes writes over a second before it is ready: it idles, then makes the built-in roles.
 * The daemon and the kubelet need none of those, and use that time. The namespace of node leases is what they do need.
 */
async function servesNewCluster({ cluster }: NodeContext, api: Kubernetes, signal: AbortSignal): Promise<boolean> {
  const options = { what: 'the API server', timeout: 10 * SECOND, interval: 50, signal, tolerate: () => true };
  const look = (): Promise<unknown> => api.find('/api/v1/namespaces/kube-node-lease', { signal });
  return cluster.value.epoch === 1 && succeeds(waitFor(options, look));
}

/** A server that joined was registered by the server that admitted it. The first has only itself. */
async function registerFirstServer(context: NodeContext, api: Kubernetes, signal: AbortSignal): Promise<void> {
  const { name } = context.node.value;
  const self = context.members.find(name);
  if (!self) {
    throw new Failure(`the address book has no entry for ${name}`);
  }
  const { node: settings, scheduleOnServers } = context.config.value;
  const drill = context.cluster.value.drillOf ? [DRILL_TAINT] : [];
  const hasWorkers = context.members.list.some(({ role }) => role === 'worker');
  const taints = [...firstTaintsOf(context.config.value), ...serverTaints(scheduleOnServers, hasWorkers), ...drill];
  const [podRange] = await Promise.all([
    createNode(api, { ...self, labels: settings.labels, taints }, signal),
    applyAll(api, [systemNamespace], signal),
  ]);
  await enrol(api, { ...self, podRange });
  await context.members.add({ ...self, podRange });
  await context.updateNode({ registered: true });
}

export function keepOwnEntries({ api, node, config, members, ready }: NodeContext): Task {
  let kept: string | undefined;
  return loop({ name: "this server's Node", interval: HOUR, on: [node, config, members, ready] }, async () => {
    const { name, address, generation, retired } = node.value;
    const hasWorkers = members.list.some(({ role }) => role === 'worker');
    const taints = serverTaints(config.value.scheduleOnServers, hasWorkers);
    const annotations = { [HOST_NAME_ANNOTATION]: hostname() };
    const wanted = JSON.stringify([address, generation, taints, annotations]);
    const self = members.find(name);
    if (self && !retired && wanted !== kept) {
      await amendRoster(api, self, (entry) => ({ ...entry, address, generation }));
      await setServerTaints(api, name, taints);
      await api.patch(`${NODES}/${name}`, { metadata: { annotations } });
      kept = wanted;
    }
  });
}
