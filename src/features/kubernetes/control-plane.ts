import { isDeepStrictEqual } from 'node:util';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { Election } from '../../base/clients/kubernetes-lease.ts';
import { Failure, succeeds } from '../../base/errors.ts';
import { waitFor } from '../../base/retry.ts';
import { loop, type Task, Trigger } from '../../base/tasks.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import { SYSTEM_NAMESPACE } from '../../model/names.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { createNode, DRILL_TAINT, serverTaints, setServerTaints } from '../../runtime/nodes.ts';
import { keepObjects, recordRemade } from '../../runtime/objects/keeper.ts';
import { applyAll } from '../../runtime/objects/objects.ts';
import { ownServerApi } from '../../runtime/own-api.ts';
import { DENIAL, DENIAL_PATH } from '../../runtime/revocation.ts';
import { amendRoster, enrol } from '../../runtime/roster.ts';
import { onceApiAnswers, whileTrue } from '../../runtime/when.ts';
import { accessRules, systemNamespace } from './access.ts';
import { guards } from './guards.ts';

/** What a server keeps in the API: its own Node and roster entry and, when it leads, the cluster's add-ons. */
export async function controlPlanePart(context: NodeContext): Promise<Part> {
  const { api, node, ready, leading } = context;
  // The lease goes with the namespace, and so do some of the add-ons.
  const leaseRemade = new Trigger();
  const election = new Election(api, {
    namespace: SYSTEM_NAMESPACE,
    name: 'holdfast',
    identity: node.value.name,
    onRemade() {
      void recordRemade([`Lease ${SYSTEM_NAMESPACE}/holdfast`]);
      leaseRemade.fire();
    },
  });
  election.leading.subscribe(() => leading.set(election.leading.value));
  const register = loop({ name: 'registration', interval: HOUR, on: [ready, node] }, async (signal) => {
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
  const isNewCluster = !node.value.registered && context.cluster.value.epoch === 1;
  const addons: Task = (signal) => {
    const suppliers = context.parts.flatMap((part) => part.objects ?? []);
    return keepObjects({
      api,
      id: 'add-ons',
      problems: context.problems,
      on: [leaseRemade, ...suppliers.flatMap(({ on = [] }) => on)],
      isNewCluster,
      manifests: async () => suppliers.flatMap((supplier) => supplier.list()),
      async onRemade(manifest) {
        await suppliers
          .find((supplier) => supplier.list().some((each) => isDeepStrictEqual(each, manifest)))
          ?.onRemade?.(manifest);
      },
    })(signal);
  };
  // A server that cannot yet vote is no fit leader.
  const mayLead = (): boolean => !node.value.retired && node.value.etcd !== undefined && !node.value.etcd.learner;
  const tasks = [whileTrue([node], mayLead, election.run), keepOwnEntries(context)];
  return {
    tasks: [register, onceApiAnswers(context, ...tasks)],
    leaderTasks: [addons],
    objects: { list: () => [...accessRules, ...guards] },
    peer: [{ method: 'POST', path: DENIAL_PATH, allow: 'anyone', handle: async () => DENIAL }],
  };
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
  const taints = [...settings.taints, ...serverTaints(scheduleOnServers, hasWorkers), ...drill];
  const [podRange] = await Promise.all([
    createNode(api, { ...self, labels: settings.labels, taints }, signal),
    applyAll(api, [systemNamespace], signal),
  ]);
  await enrol(api, { ...self, podRange });
  await context.members.add({ ...self, podRange });
  await context.updateNode({ registered: true });
}

function keepOwnEntries({ api, node, config, members }: NodeContext): Task {
  let kept: string | undefined;
  return loop({ name: "this server's Node", interval: HOUR, on: [node, config, members] }, async () => {
    const { name, address, generation, retired } = node.value;
    const hasWorkers = members.list.some(({ role }) => role === 'worker');
    const taints = serverTaints(config.value.scheduleOnServers, hasWorkers);
    const wanted = JSON.stringify([address, generation, taints]);
    const self = members.find(name);
    if (self && !retired && wanted !== kept) {
      await amendRoster(api, self, (entry) => ({ ...entry, address, generation }));
      await setServerTaints(api, name, taints);
      kept = wanted;
    }
  });
}
