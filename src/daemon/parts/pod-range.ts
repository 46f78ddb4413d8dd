import { networkInterfaces } from 'node:os';
import { rangeContains, rangesOverlap } from '../../config/ranges.ts';
import { recordEvent } from '../../host/events.ts';
import { loop } from '../../host/tasks.ts';
import { HOUR } from '../../host/time.ts';
import type { NodeContext, Part } from '../context.ts';

/** Takes a pod range from the config that contains the present one. It never shrinks, since nodes may hold parts of it. */
export async function podRangePart(context: NodeContext): Promise<Part> {
  const { cluster, config, members, problems } = context;
  const follow = loop({ name: 'pod range', interval: HOUR, on: [config, members] }, async () => {
    const { podRange: before, serviceRange } = cluster.value;
    const wanted = config.value.podRange ?? before;
    const widens = wanted !== before && rangeContains(wanted, before);
    const inUse = widens ? [serviceRange, ...members.list.map(({ address }) => address), ...hostNetworks(before)] : [];
    const clash = inUse.find((each) => rangesOverlap(each, wanted));
    if (widens && !clash) {
      await context.updateCluster({ podRange: wanted });
      const message = `the pod range grew from ${before} to ${wanted}`;
      await recordEvent({ component: 'config', action: 'widened', message, requestedBy: 'an operator' });
    }
    const { podRange, network } = cluster.value;
    const outside = members.list.find((member) => member.podRange && !rangeContains(podRange, member.podRange));
    if (clash) {
      const message = `podRange stays ${before}, since ${wanted} overlaps ${clash}`;
      problems.set('pod-range', { severity: 'fault', message, fix: 'Choose another podRange in the config.' });
    } else if (outside && network === 'builtin') {
      const message = `${outside.name}'s pods are in ${outside.podRange}, outside this node's podRange of ${podRange}`;
      problems.set('pod-range', {
        severity: 'fault',
        message,
        fix: "Give this node the servers' podRange, and reload.",
      });
    } else {
      problems.set('pod-range', undefined);
    }
  });
  return { tasks: [follow] };
}

function hostNetworks(podRange: string): string[] {
  const addresses = Object.values(networkInterfaces()).flatMap((link) => link ?? []);
  return addresses.flatMap(({ address, cidr }) => (cidr && !rangesOverlap(address, podRange) ? [cidr] : []));
}
