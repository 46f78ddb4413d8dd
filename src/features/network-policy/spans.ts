import { spanOf } from '../../base/ranges.ts';
import type { PodHost } from '../pod-network/plan.ts';
import type { IpBlock } from './objects.ts';

/** The first and the last of some addresses or ports. */
export type Span = readonly [number, number];

export const EVERY_ADDRESS: Span = [0, 2 ** 32 - 1];

function boundsOf(range: string): Span {
  const { first, size } = spanOf(range);
  return [first, first + size - 1];
}

export function spansHold(spans: readonly Span[], address: string): boolean {
  const { first: value } = spanOf(address);
  return spans.some(([first, last]) => first <= value && value <= last);
}

/** In order, with none that overlap or touch. */
export function mergeSpans(spans: readonly Span[]): Span[] {
  const merged: [number, number][] = [];
  for (const [first, last] of spans.toSorted(([one], [other]) => one - other)) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) {
      previous[1] = Math.max(previous[1], last);
    } else {
      merged.push([first, last]);
    }
  }
  return merged;
}

/**
 * The addresses that a block allows. Inside the pod network a node goes by the first two addresses of its range, so
 * where a block covers the node's own address, what it says of that goes for those two as well.
 */
export function spansOfBlock({ cidr, except = [] }: IpBlock, hosts: readonly PodHost[]): Span[] {
  if (cidr.includes(':')) {
    return [];
  }
  const whole = boundsOf(cidr);
  const excepted = except.map(boundsOf);
  const holes = [...excepted];
  const spans: Span[] = [];
  for (const { address, podRange } of hosts) {
    if (!address.includes(':') && spansHold([whole], address)) {
      const [first] = boundsOf(podRange);
      (spansHold(excepted, address) ? holes : spans).push([first, first + 1]);
    }
  }
  let next = whole[0];
  for (const [first, last] of mergeSpans(holes)) {
    spans.push([next, Math.min(first - 1, whole[1])]);
    next = Math.max(next, last + 1);
  }
  spans.push([next, whole[1]]);
  return mergeSpans(spans.filter(([first, last]) => first <= last));
}
