import { isIPv4 } from 'node:net';
import * as z from 'zod';
import * as value from './values.ts';

const upstream = value.text
  .refine((text) => {
    const [, address = '', port = '53'] = /^([^:]*)(?::([1-9]\d*))?$/.exec(text) ?? [];
    return isIPv4(address) && Number(port) <= 65535;
  }, 'must be an IPv4 address, with or without a port')
  .refine(
    (text) => !/^(127|0)\./.test(text),
    "is CoreDNS itself inside its pod; leave it out, and CoreDNS uses the host's resolvers, also those on loopback",
  );

export const dnsSchema = z.strictObject({
  enabled: z.boolean().default(true),
  upstreams: value
    .listOf(upstream)
    .refine((list) => list.length <= 8, 'must be at most 8')
    .default([])
    .describe("Asked in order for outside names. By default, each host's own resolvers are."),
  extra: z
    .strictObject({
      replicas: z.int().min(0).max(100).default(0),
      nodeSelector: z.record(value.labelKey, value.labelValue).optional().describe('The servers by default.'),
    })
    .prefault({})
    .describe('Pods beyond the one on each server.'),
});
