import { isIPv4 } from 'node:net';
import { spanOf } from '../../base/ranges.ts';
import type { PodFacts } from './objects.ts';

/** What a node says of its own pods: their addresses, by key. */
export type Report = ReadonlyMap<string, string>;

/**
 * Which address stands for which pod. A node's word counts for its own pods in its own range, and a pod's status only
 * where the node has said nothing. An address that two pods claim stands for neither.
 */
export function assignAddresses(
  pods: readonly PodFacts[],
  ranges: ReadonlyMap<string, string>,
  reports: ReadonlyMap<string, Report>,
): Map<PodFacts, string> {
  const spans = new Map([...ranges].map(([node, range]) => [node, spanOf(range)]));
  const isInside = (address: string, { first, size }: ReturnType<typeof spanOf>): boolean => {
    const offset = spanOf(address).first - first;
    return offset >= 0 && offset < size;
  };
  const holders = new Map<string, PodFacts | undefined>();
  for (const pod of pods) {
    const [report, own] = [reports.get(pod.node), spans.get(pod.node)];
    const address = report ? report.get(pod.key) : pod.address;
    if (!address || !isIPv4(address)) {
      continue;
    }
    if (own ? isInside(address, own) : ![...spans.values()].some((span) => isInside(address, span))) {
      holders.set(address, holders.has(address) ? undefined : pod);
    }
  }
  return new Map([...holders].flatMap(([address, pod]) => (pod ? [[pod, address] as const] : [])));
}
