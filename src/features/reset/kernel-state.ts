import { writeFile } from 'node:fs/promises';
import { runCommand } from '../../base/command.ts';
import { messageOf } from '../../base/errors.ts';
import { listFolder } from '../../base/files.ts';
import { type Footprint, readSysctls } from './footprint.ts';
import {
  chainKey,
  IPTABLES,
  type Iptables,
  listNftTables,
  readIptables,
  removalScript,
  removeIdleTables,
  selectOwnRules,
  type Table,
} from './packet-rules.ts';
import { RAISED_LIMITS } from './places.ts';
import { listSandboxes } from './pods.ts';
import type { Before, Stage } from './scope.ts';
import { select } from './select.ts';

async function listOwnChains(before: Before): Promise<(Table & { readonly program: Iptables })[]> {
  const sandboxes = await listSandboxes(before);
  const existing = new Set(before.chains);
  const found = IPTABLES.map(async (program) => {
    const existed = (table: string, chain: string): boolean => existing.has(chainKey(program, table, chain));
    return (await readIptables(program)).map((table) => ({
      program,
      ...selectOwnRules(table, { existed, sandboxes }),
    }));
  });
  return (await Promise.all(found)).flat().filter(({ chains, rules }) => chains.length + rules.length > 0);
}

async function listOwnNftTables(before: Before): Promise<string[]> {
  const isOurs = (table: string): boolean =>
    / (kube-proxy|cni_hostport)$/.test(table) && !before.nftTables.includes(table);
  const tables = (await listNftTables()).filter(isOurs);
  // Each host port's rule carries its container's id as a comment. The table stays while another runtime's is there.
  const sandboxes = await listSandboxes(before);
  return select(tables, async (table) => {
    const listing = table.endsWith('cni_hostport')
      ? await runCommand(['nft', 'list', 'table', ...table.split(' ')])
      : '';
    return [...listing.matchAll(/comment "([0-9a-f]{64})"/g)].every(([, id = '']) => sandboxes.includes(id));
  });
}

/** A large cluster has a chain for each Service and endpoint, so they are counted by kind. */
function summarise(chains: readonly string[]): string {
  const counts = new Map<string, number>();
  for (const chain of chains) {
    const kind = chain.replace(/-([A-Z2-7]{16}|[0-9a-f]{20,})$/, '-*');
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
  }
  return [...counts].map(([kind, count]) => (kind.endsWith('*') ? `${kind} (${count})` : kind)).join(', ');
}

export const ruleStage: Stage = {
  name: 'packet-rules',
  title: 'Remove packet rules',
  list: async (before) => [
    ...(await listOwnChains(before)).map(({ program, name, chains }) => `${program} ${name}: ${summarise(chains)}`),
    ...(await listOwnNftTables(before)).map((table) => `nftables table ${table}`),
  ],
  async remove(before) {
    for (const table of await listOwnChains(before)) {
      await runCommand([`${table.program}-restore`, '--wait', '--noflush'], { input: removalScript(table) });
    }
    for (const table of await listOwnNftTables(before)) {
      await runCommand(['nft', 'delete', 'table', ...table.split(' ')]);
    }
    await removeIdleTables(before);
  },
};

/**
 * The settings to put back, with their old values. Docker, libvirt or a VPN that came after holdfast found
 * forwarding on and now relies on it, so the network's settings stay if there is a link that is new and not ours.
 * A limit that somebody has set since holdfast raised it stays too.
 */
export function selectSysctls(
  before: Pick<Footprint, 'sysctls' | 'links'>,
  now: Pick<Footprint, 'sysctls' | 'links'>,
): [string, string][] {
  const newcomer = now.links.some((link) => !before.links.includes(link) && !/^(holdfast|veth)/.test(link));
  const stays = (name: string): boolean =>
    name in RAISED_LIMITS ? Number(now.sysctls[name]) !== RAISED_LIMITS[name] : newcomer && name.startsWith('net/');
  return Object.entries(before.sysctls).filter(
    ([name, value]) => (now.sysctls[name] ?? value) !== value && !stays(name),
  );
}

async function listChangedSysctls(before: Footprint): Promise<[string, string][]> {
  const sysctls = await readSysctls(Object.keys(before.sysctls));
  return selectSysctls(before, { sysctls, links: await listFolder('/sys/class/net') });
}

export const sysctlStage: Stage = {
  name: 'sysctls',
  title: 'Put kernel settings back',
  list: async (before) =>
    (await listChangedSysctls(before)).map(([name, value]) => `${name.replaceAll('/', '.')} = ${value}`),
  async remove(before, progress) {
    // The second round catches a setting that the kernel changed along with one of the first.
    for (const last of [false, true]) {
      for (const [name, value] of await listChangedSysctls(before)) {
        await writeFile(`/proc/sys/${name}`, `${value}\n`).catch((error: unknown) => {
          if (last) {
            progress.warn(`cannot set ${name} back to ${value}: ${messageOf(error)}`);
          }
        });
      }
    }
  },
};
