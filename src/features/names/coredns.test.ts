import { expect, test } from 'vitest';
import { clusterSettingsOf } from '../../model/config/schema.ts';
import { parseConfig } from '../../runtime/config/load.ts';
import type { ClusterRecord } from '../../runtime/state.ts';
import { coreDns } from './coredns.ts';

async function corefileWith(upstreams: string): Promise<string> {
  const config = await parseConfig(`dns: {upstreams: ${upstreams}}`, 'config.yaml');
  const objects = coreDns(clusterSettingsOf(config) as ClusterRecord, config.dns, 'coredns');
  return JSON.stringify(objects.find(({ kind }) => kind === 'ConfigMap'));
}

test("upstreams take the place of the host's, and CoreDNS's own address is none", async () => {
  const chosen = await corefileWith('[192.0.2.53, 10.96.0.10, "192.0.2.54:5353"]');
  expect(chosen).toContain('forward . 192.0.2.53 192.0.2.54:5353 {');
  expect(chosen).not.toContain('import /etc/coredns/forward');
  expect(await corefileWith('10.96.0.10')).toBe(await corefileWith('[]'));
});

test.each([
  ['127.0.0.53', /is CoreDNS itself/],
  ['0.0.0.0', /is CoreDNS itself/],
  ['"::1"', /must be an IPv4 address/],
  ['dns.example.org', /must be an IPv4 address/],
  ['"192.0.2.53:70000"', /must be an IPv4 address/],
  ['"192.0.2.53 }"', /must be an IPv4 address/],
])('%s is refused as an upstream', async (upstream, why) => {
  await expect(corefileWith(upstream)).rejects.toThrow(why);
});
