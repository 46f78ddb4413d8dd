import { isIPv4 } from 'node:net';
import * as z from 'zod';
import { describeRangeFault, type Span, spanOf, toAddress, toNumber } from '../../base/ranges.ts';
import { listOf } from './values.ts';

const LARGEST_RANGE = 65_536;
const SHAPES = 'must be an address such as 192.0.2.200, or a range such as 192.0.2.200-192.0.2.220 or 192.0.2.208/28';
export const RESERVED = 'must not be loopback, link-local, multicast or reserved';
export const NOT_FOR_HOSTS: RegExp = /^(0|127|169\.254|22[4-9]|2[3-5]\d)\./;

/** The addresses that one entry of the pool stands for, or what is wrong with it. */
export function readPoolEntry(typed: string): Span | string {
  const text = typed.trim().replace(/\s*\/\s*/, '/');
  const [from = '', until = from, ...more] = text.split(/\s*[-–—]\s*/);
  const to = /^\d+$/.test(until) ? from.replace(/\d+$/, until) : until;
  if (text.includes(':')) {
    return 'must be IPv4; IPv6 is not supported';
  }
  const fault = text.includes('/') ? describeRangeFault(text, 16, 32) : undefined;
  if (fault || (!text.includes('/') && (!isIPv4(from) || !isIPv4(to) || more.length > 0))) {
    return fault && !fault.includes('such as') ? fault : SHAPES;
  }
  const span = text.includes('/') ? spanOf(text) : { first: toNumber(from), size: toNumber(to) - toNumber(from) + 1 };
  if (span.size < 1) {
    return `must name its lower address first, as in ${to}-${from}`;
  }
  if (span.size > LARGEST_RANGE) {
    return `must hold at most ${LARGEST_RANGE} addresses`;
  }
  const reserved = [span.first, span.first + span.size - 1].some((each) => NOT_FOR_HOSTS.test(toAddress(each)));
  return reserved ? RESERVED : span;
}

/** Comes out as one address, or as "first-last". */
const poolEntry = z.string({ error: SHAPES }).transform((text, context) => {
  const span = readPoolEntry(text);
  if (typeof span === 'string') {
    context.addIssue(span);
    return z.NEVER;
  }
  return [...new Set([span.first, span.first + span.size - 1])].map(toAddress).join('-');
});

/** People also put several entries on one line. */
function splitAtCommas(value: unknown): unknown[] {
  const parts = (each: unknown): unknown[] =>
    typeof each === 'string' ? each.split(',').filter((part) => part.trim() !== '') : [each];
  return [value ?? []].flat().flatMap(parts);
}

export const loadBalancerSchema = z.strictObject({
  enabled: z
    .boolean()
    .default(true)
    .describe('False on every server leaves LoadBalancer Services to another program. See docs/load-balancer.md.'),
  addresses: z
    .preprocess(splitAtCommas, listOf(poolEntry))
    .default([])
    .describe(
      "Addresses and ranges for LoadBalancer Services, such as 192.0.2.200-192.0.2.220. Default: the nodes' own.",
    ),
});
