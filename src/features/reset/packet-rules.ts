import { CommandMissing, runCommand } from '../../base/command.ts';

export const IPTABLES = ['iptables', 'ip6tables'] as const;
export type Iptables = (typeof IPTABLES)[number];

export interface Table {
  readonly name: string;
  readonly chains: string[];
  /** Each as iptables-save prints it, less the leading "-A ". */
  readonly rules: string[];
}

export function parseSaved(saved: string): Table[] {
  const tables: Table[] = [];
  for (const line of saved.split('\n')) {
    if (line.startsWith('*')) {
      tables.push({ name: line.slice(1), chains: [], rules: [] });
    } else if (line.startsWith(':')) {
      tables.at(-1)?.chains.push(line.slice(1).split(' ')[0] ?? '');
    } else if (line.startsWith('-A ')) {
      tables.at(-1)?.rules.push(line.slice(3));
    }
  }
  return tables;
}

/** A host has iptables or nft, and need not have both. A kernel without IPv6 makes ip6tables fail. */
async function outputIfAvailable(argv: readonly string[]): Promise<string> {
  try {
    return await runCommand(argv);
  } catch (error) {
    if (error instanceof CommandMissing || /not supported/i.test(String(error))) {
      return '';
    }
    throw error;
  }
}

export async function readIptables(program: Iptables): Promise<Table[]> {
  return parseSaved(await outputIfAvailable([`${program}-save`]));
}

/** The nftables tables, each as "family name". */
export async function listNftTables(): Promise<string[]> {
  const listing = await outputIfAvailable(['nft', 'list', 'tables']);
  return [...listing.matchAll(/^table (\S+ \S+)$/gm)].map(([, table = '']) => table);
}

export function chainKey(program: Iptables, table: string, chain: string): string {
  return `${program} ${table} ${chain}`;
}

/** What a rule jumps to. Quoted comments are skipped, since they may hold anything. */
function targetOf(rule: string): string {
  return / -[jg] (\S+)/.exec(rule.replace(/"(?:[^"\\]|\\.)*"/g, '""'))?.[1] ?? '';
}

function chainOf(rule: string): string {
  return rule.split(' ')[0] ?? '';
}

export interface RuleOwnership {
  readonly existed: (table: string, chain: string) => boolean;
  /** The ids of our containerd's pod sandboxes. */
  readonly sandboxes: readonly string[];
}

/**
 * Our chains in a table, and the rules that lead to them from other chains. Podman and nerdctl use the same CNI
 * plugins, so a chain for one container is ours only if its comment says so, and the chains that all
 * containers share stay while anyone else's are there.
 */
export function selectOwnRules(table: Table, { existed, sandboxes }: RuleOwnership): Table {
  const isOurContainer = (rule: string): boolean => {
    const [, network = '', id = ''] = /name: \\"([^\\]*)\\" id: \\"([^\\]*)\\"/.exec(rule) ?? [];
    return network.startsWith('holdfast') || sandboxes.includes(id);
  };
  const containerRules = table.rules.filter((rule) => /^CNI-(DN-)?[0-9a-f]+$/.test(targetOf(rule)));
  const foreign = new Set(containerRules.filter((rule) => !isOurContainer(rule)).map(targetOf));
  const isOurs = (chain: string): boolean => {
    if (chain.startsWith('HOLDFAST')) {
      return true;
    }
    if (existed(table.name, chain)) {
      return false;
    }
    if (chain.startsWith('CNI-HOSTPORT-')) {
      return foreign.size === 0;
    }
    return /^(KUBE-(?!ROUTER|NWPLCY|POD-FW)|CNI-(DN-)?[0-9a-f]+$)/.test(chain) && !foreign.has(chain);
  };
  const chains = new Set(table.chains.filter(isOurs));
  const rules = table.rules.filter(
    (rule) => !chains.has(chainOf(rule)) && (chains.has(targetOf(rule)) || /--comment "?holdfast:/.test(rule)),
  );
  return { name: table.name, chains: [...chains], rules };
}

/** Input for `iptables-restore --noflush` that removes these rules and chains in one transaction. */
export function removalScript({ name, chains, rules }: Table): string {
  return [
    `*${name}`,
    // Declaring a chain empties it.
    ...chains.map((chain) => `:${chain} - [0:0]`),
    ...rules.map((rule) => `-D ${rule}`),
    ...chains.map((chain) => `-X ${chain}`),
    'COMMIT\n',
  ].join('\n');
}

const OF_IPTABLES = /^ip6? (filter|nat|mangle|raw)( (INPUT|OUTPUT|FORWARD|PREROUTING|POSTROUTING))?$/;

/** Whether an `nft list` listing holds nothing but chains that let everything through. */
export function isIdleTable(listing: string): boolean {
  const idle =
    /^(table \S+ \S+ \{|chain (INPUT|OUTPUT|FORWARD|PREROUTING|POSTROUTING) \{|type .* policy accept;|\}|#.*|)$/;
  return listing.split('\n').every((line) => idle.test(line.trim()));
}

/** The nftables chains, each as "family table name". */
export async function listNftChains(): Promise<string[]> {
  const blocks = (await outputIfAvailable(['nft', 'list', 'chains'])).split(/^table /m).slice(1);
  return blocks.flatMap((block) => {
    const table = block.split(' ', 2).join(' ');
    return [...block.matchAll(/^\tchain (\S+) \{/gm)].map(([, chain]) => `${table} ${chain}`);
  });
}

/** iptables-nft makes a table or a built-in chain at first use, and never removes it. */
export async function removeIdleTables(before: { nftTables: string[]; nftChains: string[] }): Promise<void> {
  const removeIfIdle = async (kind: 'table' | 'chain', names: readonly string[]): Promise<void> => {
    const existed = kind === 'table' ? before.nftTables : before.nftChains;
    for (const name of names.filter((one) => OF_IPTABLES.test(one) && !existed.includes(one))) {
      if (isIdleTable(await runCommand(['nft', 'list', kind, ...name.split(' ')]))) {
        await runCommand(['nft', 'delete', kind, ...name.split(' ')]);
      }
    }
  };
  await removeIfIdle('table', await listNftTables());
  await removeIfIdle('chain', await listNftChains());
}
