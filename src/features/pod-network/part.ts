import { messageOf } from '../../base/errors.ts';
import { loop, type Task } from '../../base/tasks.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import type { NodeContext, Part } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import { writeBalancerList } from '../balancer/list.ts';
import { keepServiceRules } from '../kubernetes/service-rules/keeping.ts';
import { keepNames } from '../names/keeping.ts';
import type { NameCounters } from '../names/server.ts';
import { PodNetworkKeeper, wantedPodNetwork } from './keeper.ts';

/** Everything on a node that follows the address book: the balancer's list, node names and pod routes. */
export async function networkPart(context: NodeContext): Promise<Part> {
  // Written before any task runs, so that the balancer never starts without its file. The loop reports a failure.
  await writeBalancerList(context.members.servers).catch(() => {});
  const counters: NameCounters = { answered: 0, dropped: 0 };
  const balancerList = { name: 'balancer list', interval: MINUTE, on: [context.members] };
  return {
    tasks: [
      loop(balancerList, () => writeBalancerList(context.members.servers)),
      ...keepNames(context, counters),
      keepPodNetwork(context),
      keepServiceRules(context),
    ],
    status: () => ({ nameServer: counters }),
  };
}

function keepPodNetwork({ node, cluster, members, podNetworkReady, problems }: NodeContext): Task {
  const keeper = new PodNetworkKeeper();
  let failures = 0;
  const onResult = (error: unknown): void => {
    failures = error === undefined ? 0 : failures + 1;
    const message = `the pod network cannot be set up: ${messageOf(error)}`;
    const fix = 'Holdfast keeps trying. "holdfast doctor" checks the kernel modules and commands that it needs.';
    // One pass may fail because a link went away under it.
    problems.set('pod-network-broken', failures > 3 ? { severity: 'fault', message, fix } : undefined);
  };
  return loop({ name: 'pod network', interval: 5 * SECOND, on: [members, node], onResult }, async () => {
    if (cluster.value.network === 'none') {
      podNetworkReady.set(true);
      return MINUTE;
    }
    const wanted = wantedPodNetwork({ node: node.value, cluster: cluster.value }, members);
    if (!wanted) {
      return undefined;
    }
    const repairs = await keeper.keep(wanted);
    podNetworkReady.set(true);
    if (repairs.length > 0) {
      const message = 'Repaired the pod network, which something else on this host had changed.';
      await recordEvent({
        component: 'pod-network',
        action: 'repaired',
        message,
        evidence: repairs,
        requestedBy: 'holdfast',
      });
    }
    return undefined;
  });
}
