// The config's labels and taints are put on a Node when it is made. Only what the config has changed since is compared
// with the Node, so that what an operator did with kubectl stands.
import type { Labels, Node, Taint } from '../../base/clients/kubernetes-types.ts';
import { taint as taintSchema } from '../../model/config/values.ts';

export interface Configured {
  readonly labels: Labels;
  /** As kubectl writes them. */
  readonly taints: string[];
}

export function taintText({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ''}:${effect}`;
}

/** A Node has one taint at most of each key and effect. */
export function slotOf(taint: string): string {
  return taint.replace(/=[^:]*/, '');
}

/** A Node's taints once they have followed a change from one list to another. */
export function withTaints(present: readonly Taint[], before: readonly string[], now: readonly string[]): Taint[] {
  const texts = present.map(taintText);
  const isNew = (taint: string): boolean => !before.includes(taint) && !texts.includes(taint);
  const added = new Map(now.filter(isNew).map((taint) => [slotOf(taint), taintSchema.parse(taint)]));
  const goes = (taint: string): boolean => added.has(slotOf(taint)) || (before.includes(taint) && !now.includes(taint));
  return [...present.filter((taint) => !goes(taintText(taint))), ...added.values()];
}

/** For the timeline. Empty if nothing changes. */
export function describeChanges(labels: Pending['labels'], before: readonly Taint[], after: readonly Taint[]): string {
  const [old, now] = [before.map(taintText), after.map(taintText)];
  return [
    ...Object.entries(labels).map(([key, value]) =>
      value === null ? `took the label ${key} off` : `put the label ${key}=${value} on`,
    ),
    ...old.filter((taint) => !now.includes(taint)).map((taint) => `took the taint ${taint} off`),
    ...now.filter((taint) => !old.includes(taint)).map((taint) => `put the taint ${taint} on`),
  ].join(', ');
}

export interface Pending {
  /** As a merge patch: null takes a label off. */
  readonly labels: Readonly<Record<string, string | null>>;
  /** The arguments for "kubectl taint". */
  readonly taints: readonly string[];
}

/** The changes from one config to the next that the Node does not yet show. */
export function pendingChanges(before: Configured, now: Configured, node: Node): Pending {
  const labels = node.metadata.labels ?? {};
  const taints = (node.spec?.taints ?? []).map(taintText);
  const set = Object.entries(now.labels).filter(
    ([key, value]) => before.labels[key] !== value && labels[key] !== value,
  );
  const unset = Object.entries(before.labels).filter(
    ([key, value]) => !Object.hasOwn(now.labels, key) && labels[key] === value,
  );
  const added = now.taints.filter((taint) => !before.taints.includes(taint) && !taints.includes(taint));
  const lifted = before.taints.filter((taint) => !now.taints.includes(taint) && taints.includes(taint));
  // kubectl knows a taint by its key and effect, and refuses to both set and lift one.
  const replaced = added.map(slotOf);
  const removals = lifted.map(slotOf).filter((taint) => !replaced.includes(taint));
  return {
    labels: Object.fromEntries([...set, ...unset.map(([key]) => [key, null])]),
    taints: [...added, ...removals.map((taint) => `${taint}-`)],
  };
}

/** What to compare the next config with: this one, but for the changes that are still pending. */
export function settled(before: Configured, now: Configured, pending: Pending): Configured {
  const labels = [
    ...Object.entries(now.labels).filter(([key]) => !Object.hasOwn(pending.labels, key)),
    ...Object.entries(before.labels).filter(([key]) => Object.hasOwn(pending.labels, key)),
  ];
  return { labels: Object.fromEntries(labels), taints: pending.taints.length > 0 ? before.taints : now.taints };
}

export function commandsFor(name: string, { labels, taints }: Pending): string[] {
  const changes = Object.entries(labels).map(([key, value]) => (value === null ? `${key}-` : `${key}=${value}`));
  return Object.entries({ label: changes, taint: taints })
    .filter(([, words]) => words.length > 0)
    .map(([verb, words]) => `kubectl ${verb} node ${name} --overwrite ${words.join(' ')}`);
}
