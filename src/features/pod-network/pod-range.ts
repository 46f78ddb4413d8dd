import { rangeContains, rangesOverlap } from '../../base/ranges.ts';
import { loop, type Task } from '../../base/tasks.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';

/** Takes a pod range from the config that contains the present one. It never shrinks, since nodes may hold parts of it. */
export function growingPodRange(context: NodeContext): Task {
  const { cluster, config, members, problems } = context;
  return loop({ name: 'pod range', interval: HOUR, on: [config, members] }, async () => {
    const { podRange: before } = cluster.value;
    const wanted = config.value.podRange ?? before;
    const widens = wanted !== before && rangeContains(wanted, before);
    const clash = widens ? await findClash(context, wanted) : undefined;
    if (widens && !clash) {
      await context.updateCluster({ podRange: wanted });
      const message = `the pod range grew from ${before} to ${wanted}`;
      await recordEvent({ component: 'config', action: 'widened', message, requestedBy: 'an operator' });
    }
    const { podRange, network } = cluster.value;
    const outside = members.list.find((member) => member.podRange && !rangeContains(podRange, member.podRange));
    if (clash) {
      const message = `podRange stays ${before}, since ${clash}`;
      problems.set('pod-range', { severity: 'fault', message, fix: 'Choose another podRange in the config.' });
    } else if (outside && network === 'builtin') {
      const message = `${outside.name}'s pods are in ${outside.podRange}, outside this node's podRange of ${podRange}`;
      const fix = "Give this node the servers' podRange, and reload.";
      problems.set('pod-range', { severity: 'fault', message, fix });
    } else {
      problems.set('pod-range', undefined);
    }
    return clash ? 10 * SECOND : undefined;
  });
}

/** What would keep a new cluster from taking this range. */
export async function findClash(
  { node, cluster, config, members }: NodeContext,
  podRange: string,
): Promise<string | undefined> {
  const taken = [cluster.value.serviceRange, ...members.list.map(({ address }) => address)];
  const overlapped = taken.find((each) => rangesOverlap(each, podRange));
  if (overlapped) {
    return `${podRange} overlaps ${overlapped}`;
  }
  const { rangeChecks } = await import('./checks/ranges.ts');
  // Another CNI's routes to its pods would count as a clash.
  const resuming = cluster.value.network === 'none';
  const subject = { role: node.value.role, config: config.value, cluster: { ...cluster.value, podRange }, resuming };
  const checks = rangeChecks.filter(({ name }) => !config.value.preflight.ignore.includes(name));
  const found = (await Promise.all(checks.map(({ run }) => run(subject)))).flatMap((each) => each ?? []);
  return found.find(({ message, severity }) => message.startsWith('podRange') && (resuming || severity === 'failure'))
    ?.message;
}
