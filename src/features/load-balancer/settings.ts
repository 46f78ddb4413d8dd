// Each server puts its settings in the record, so that what Services get does not depend on which server leads.
import * as z from 'zod';
import { type Kubernetes, unlessMissing } from '../../base/clients/kubernetes.ts';
import { jsonIn } from '../../base/data.ts';
import type { Config } from '../../model/config/schema.ts';
import { SYSTEM_CONFIG_MAPS } from '../../runtime/roster.ts';
import { RECORD_NAME, RECORD_PATH, type RecordData } from './plan.ts';

export type Settings = Config['loadBalancer'];

const settingsSchema = z.object({ enabled: z.boolean(), addresses: z.array(z.string()), api: z.ipv4().optional() });

/** In IPVS mode every node would take every Service's addresses for its own, the other nodes' among them. */
function isPossible({ programs }: Config): boolean {
  return programs['kube-proxy'].config.mode !== 'ipvs';
}

export function settingsOf(config: Config): Settings {
  return { ...config.loadBalancer, enabled: config.loadBalancer.enabled && isPossible(config) };
}

/** Its `enabled` is one server's veto, so it leaves out the config's switch, on which all must agree. */
export function entryFor(config: Config): string | undefined {
  const { enabled, addresses } = settingsOf(config);
  const api = config.api.virtualAddress;
  const isUsual = enabled && addresses.length === 0 && !api;
  return isUsual ? undefined : JSON.stringify({ enabled: isPossible(config), addresses, api });
}

/** Off if any server says so, and with every server's addresses. A server that says nothing goes along. */
export function agree(
  data: RecordData,
  servers: readonly string[],
): Settings & { readonly ofApi: string[]; readonly warnings: string[] } {
  const said = servers.flatMap((name) => {
    const settings = settingsSchema.safeParse(jsonIn(data[`server.${name}`] ?? '')).data;
    return settings ? [{ name, ...settings }] : [];
  });
  const pools = said.filter(({ addresses }) => addresses.length > 0);
  const differ = new Set(pools.map(({ addresses }) => addresses.toSorted().join())).size > 1;
  const told = pools.map(({ name, addresses }) => `${name} has ${addresses.join(', ')}`).join('; ');
  return {
    enabled: said.every(({ enabled }) => enabled),
    addresses: [...new Set(pools.flatMap(({ addresses }) => addresses))],
    ofApi: said.flatMap(({ api }) => api ?? []),
    warnings: differ ? [`the servers differ in loadBalancer.addresses, so all of these are used: ${told}`] : [],
  };
}

export async function writeEntry(
  api: Kubernetes,
  key: string,
  value: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const patched = await unlessMissing(api.patch(RECORD_PATH, { data: { [key]: value ?? null } }, { signal }));
  if (!patched && value !== undefined) {
    await api.create(SYSTEM_CONFIG_MAPS, { metadata: { name: RECORD_NAME }, data: { [key]: value } }, { signal });
  }
}
