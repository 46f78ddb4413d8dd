// kube-proxy writes all of its rules at its start and once an hour. In between it notices only a deleted chain in the
// mangle table (kubernetes/kubernetes#133767), so holdfast looks for the rules that every Service depends on.
import { request } from '../../../base/clients/http.ts';
import { type CommandResult, findProgram, tryCommand } from '../../../base/command.ts';
import { Failure } from '../../../base/errors.ts';
import { SECOND } from '../../../base/time.ts';
import { ports } from '../../../model/ports.ts';
import { readSavedRules, readSharedRules, type SavedRule } from '../../pod-network/saved-rules.ts';

export interface ServiceRules {
  /** For people. */
  readonly missing: readonly string[];
  /** nftables' number for the table that holds them, where it was looked up. A table that is deleted and made again has another. */
  readonly handle?: string | undefined;
}

/** A table, a chain, and what one of the chain's rules jumps to. */
const JUMPS = [
  ['nat', 'PREROUTING', 'KUBE-SERVICES'],
  ['nat', 'OUTPUT', 'KUBE-SERVICES'],
  ['nat', 'POSTROUTING', 'KUBE-POSTROUTING'],
  ['nat', 'KUBE-POSTROUTING', 'MASQUERADE'],
  ['nat', 'KUBE-SERVICES', 'KUBE-'],
  ['filter', 'FORWARD', 'KUBE-FORWARD'],
  ['filter', 'FORWARD', 'KUBE-SERVICES'],
  ['filter', 'INPUT', 'KUBE-EXTERNAL-SERVICES'],
] as const;

function missingJumps(rules: readonly SavedRule[]): string[] {
  const isThere = (table: string, chain: string, target: string): boolean =>
    rules.some(
      (rule) => rule.table === table && rule.text.startsWith(`-A ${chain} `) && rule.text.includes(` -j ${target}`),
    );
  return JUMPS.filter(([table, chain, target]) => !isThere(table, chain, target)).map(
    ([table, chain, target]) => `iptables -t ${table}: no rule of ${chain} jumps to ${target.replace(/-$/, '-*')}`,
  );
}

function listTable(name: string, ...flags: string[]): Promise<CommandResult> {
  return tryCommand(['nft', ...flags, '--handle', 'list', 'table', 'ip', name]);
}

function handleIn(listing: string): string | undefined {
  return /^table .* # handle (\d+)$/m.exec(listing)?.[1];
}

async function readIptables(routine: boolean): Promise<ServiceRules> {
  const rules = await (routine ? readSharedRules() : readSavedRules());
  const missing = missingJumps(rules);
  // A flush that took the mangle table, which kube-proxy may mend unseen, has taken the pod network's chain there too.
  if (
    (routine && rules.some(({ table, text }) => table === 'mangle' && text.startsWith('-A HOLDFAST-'))) ||
    !(await findProgram('nft'))
  ) {
    return { missing };
  }
  return { missing, handle: handleIn((await listTable('mangle')).stdout) };
}

async function readNftables(): Promise<ServiceRules> {
  const { code, stdout, stderr } = await listTable('kube-proxy', '--terse');
  if (code !== 0 && !stderr.includes('No such file or directory')) {
    throw new Failure(`cannot list kube-proxy's nftables table: ${stderr.trim()}`);
  }
  const absent = ['jump services', 'vmap @service-ips', 'masquerade'].filter((rule) => !stdout.includes(rule));
  return {
    missing: absent.map((rule) => `nftables table ip kube-proxy: no rule has "${rule}"`),
    handle: handleIn(stdout),
  };
}

async function askKubeProxy(path: string, signal: AbortSignal): Promise<string> {
  const url = `http://127.0.0.1:${ports.kubeProxyMetrics}${path}`;
  return (await request({ url, timeout: 5 * SECOND, signal })).body.toString();
}

export async function readProxyMode(signal: AbortSignal): Promise<string> {
  return (await askKubeProxy('/proxyMode', signal)).trim();
}

/** In IPVS mode kube-proxy rewrites everything twice a minute by itself. A routine look may share another's listing. */
export async function readServiceRules(mode: string, routine: boolean): Promise<ServiceRules> {
  if (mode === 'iptables') {
    return readIptables(routine);
  }
  return mode === 'nftables' ? readNftables() : { missing: [] };
}

export async function hasServiceRules(): Promise<boolean> {
  const saved = (await findProgram('iptables')) ? await readSavedRules() : [];
  const hasTable = (await findProgram('nft')) !== undefined && (await listTable('kube-proxy', '--terse')).code === 0;
  return hasTable || saved.some(({ text }) => text.endsWith(' -j KUBE-SERVICES'));
}

/** kube-proxy calls itself healthy before it has heard from the API, and has then written no rule. */
export async function hasWrittenRules(signal: AbortSignal): Promise<boolean> {
  const metrics = await askKubeProxy('/metrics', signal);
  return /^kubeproxy_sync_proxy_rules_last_timestamp_seconds(\{ip_family="IPv4"\})? [1-9]/m.test(metrics);
}
