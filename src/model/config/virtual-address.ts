import { isIPv4 } from 'node:net';
import * as z from 'zod';
import { NOT_FOR_HOSTS, RESERVED } from './load-balancer.ts';

const ONE_ADDRESS = 'must be one IPv4 address such as 192.0.2.10, with no port or prefix length';

export const virtualAddressSchema = z
  .string({ error: ONE_ADDRESS })
  .trim()
  .refine(isIPv4, ONE_ADDRESS)
  .refine((address) => !NOT_FOR_HOSTS.test(address), RESERVED);

/** A drill has none: the one in its config leads to the cluster that it is a copy of. */
export function virtualAddressOf(
  { api }: { readonly api: { readonly virtualAddress?: string | undefined } },
  cluster: { readonly drillOf?: string | undefined },
): string | undefined {
  return cluster.drillOf === undefined ? api.virtualAddress : undefined;
}
