import { messageOf, succeeds } from '../../base/errors.ts';
import { loop, type Task, Watched } from '../../base/tasks.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import { waitUntil } from '../../runtime/parts.ts';
import { offerCniPlugins } from './cni.ts';
import { PodNetworkKeeper, wantedPodNetwork } from './keeper.ts';
import { ensureKernelSwitches } from './kernel.ts';
import { growingPodRange } from './pod-range.ts';

export async function start(context: NodeContext): Promise<Part> {
  const ready = new Watched(false);
  return {
    tasks: [keepPodNetwork(context, ready), growingPodRange(context)],
    gates: [waitUntil(ready, 'kubelet', 'the pod network')],
  };
}

function keepPodNetwork(
  { node, cluster, members, installed, problems }: NodeContext,
  podNetworkReady: Watched<boolean>,
): Task {
  const keeper = new PodNetworkKeeper();
  let failures = 0;
  const onResult = (error: unknown): void => {
    failures = error === undefined ? 0 : failures + 1;
    const message = `the pod network cannot be set up: ${messageOf(error)}`;
    const fix = 'Holdfast keeps trying. "holdfast doctor" checks the kernel modules and commands that it needs.';
    // One pass may fail because a link went away under it.
    problems.set('pod-network-broken', failures > 3 ? { severity: 'fault', message, fix } : undefined);
  };
  return loop({ name: 'pod network', interval: 5 * SECOND, on: [members, node, installed], onResult }, async () => {
    if (cluster.value.network === 'none') {
      await offerCniPlugins(installed.value.cniFolder);
      // flannel will not start without these. Cilium needs neither, so a kernel that lacks one holds nothing up.
      await succeeds(ensureKernelSwitches());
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
