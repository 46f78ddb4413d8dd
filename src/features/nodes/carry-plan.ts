// What a server does to a worker's Node, for the cluster's config and at the worker's own wish.
import type { Labels, Node, Taint } from '../../base/clients/kubernetes-types.ts';
import { restrictedLabels } from '../../runtime/nodes.ts';
import { type Pending, pendingChanges, slotOf, taintText, withTaints } from './configured-marks.ts';
import { PASSING_TAINT } from './node-marks.ts';

/** What servers have put on a Node. Taints are as kubectl writes them. */
export interface Carried {
  /** These two are the cluster's. */
  readonly labels: Labels;
  readonly taints: readonly string[];
  readonly hostTaints: readonly string[];
}

export const NOTHING_CARRIED: Carried = { labels: {}, taints: [], hostTaints: [] };

export interface Wish {
  readonly add: readonly Taint[];
  readonly lift: readonly Taint[];
}

export interface Changes {
  /** As a merge patch. */
  readonly labels: Pending['labels'];
  /** All that the Node is to have. */
  readonly taints: readonly Taint[];
}

const MOST_HOST_TAINTS = 256;

/** The other labels are the worker's to set, where its own file may override them. */
export function planForCluster(before: Carried, given: { labels: Labels; taints: readonly Taint[] }): Carried {
  const labels = Object.fromEntries(restrictedLabels(given.labels).map((key) => [key, given.labels[key] ?? '']));
  return { ...before, labels, taints: given.taints.map(taintText) };
}

/** A worker gets no say over a taint that another has put there, or that Kubernetes acts on. */
export function planForHost(before: Carried, { add, lift }: Wish, node: Node | undefined): Carried {
  const ours = [...before.hostTaints, ...before.taints];
  const foreign = (node?.spec?.taints ?? []).map(taintText).filter((taint) => !ours.includes(taint));
  const taken = new Set(foreign.map(slotOf));
  const added = add.map(taintText).filter((taint) => !taken.has(slotOf(taint)) && !PASSING_TAINT.test(taint));
  const lifted = new Set(lift.map(taintText));
  const hostTaints = lastOfEach([...before.hostTaints.filter((taint) => !lifted.has(taint)), ...added]);
  return { ...before, hostTaints: hostTaints.slice(0, MOST_HOST_TAINTS) };
}

export function changesFor(before: Carried, now: Carried, node: Node): Changes {
  const { labels } = pendingChanges({ ...before, taints: [] }, { ...now, taints: [] }, node);
  const wanted = ({ hostTaints, taints }: Carried): string[] => lastOfEach([...hostTaints, ...taints]);
  // The cluster's count as new each time, so that no race with a worker's wish can lose one.
  const former = wanted(before).filter((taint) => !now.taints.includes(taint));
  return { labels, taints: withTaints(node.spec?.taints ?? [], former, wanted(now)) };
}

function lastOfEach(taints: readonly string[]): string[] {
  return [...new Map(taints.map((taint) => [slotOf(taint), taint])).values()];
}
