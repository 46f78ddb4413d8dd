// A floating address is one of the host's, so every program that listens on all of them would answer there. These rules
// let in only the ports that the address is for.
import { findProgram, runCommand, tryCommand } from '../../base/command.ts';

/** A port is such as "80/tcp". */
type Guarded = readonly { readonly address: string; readonly ports: readonly string[] }[];

export interface Guard {
  readonly nftTable: string;
  /** By hook, in the mangle table, which comes before NAT and the host's firewall. Only the first lets the ports in. */
  readonly chains: Readonly<Record<string, string>>;
}

/** Of a Service's ports, only what kube-proxy has sent on to an endpoint gets through. */
export const SERVICE_GUARD: Guard = {
  nftTable: 'holdfast-load-balancer',
  chains: { PREROUTING: 'HOLDFAST-LB-PORTS', INPUT: 'HOLDFAST-LB-HOST' },
};

/** It sees only what is for this host, so it cuts nobody off from another host that has the address. */
export const API_GUARD: Guard = { nftTable: 'holdfast-virtual-address', chains: { INPUT: 'HOLDFAST-API-PORTS' } };

/** The input for iptables-restore that turns what `iptables -t mangle -S` lists into the wanted rules. */
export function iptablesChanges({ chains }: Guard, guarded: Guarded, listing: readonly string[]): string[] {
  return Object.entries(chains).flatMap(([hook, chain], index) => {
    const jump = `${hook} -m conntrack --ctstate NEW -j ${chain}`;
    const jumps = listing.includes(`-A ${jump}`);
    if (guarded.length === 0) {
      return listing.includes(`-N ${chain}`)
        ? [`:${chain} - [0:0]`, ...(jumps ? [`-D ${jump}`] : []), `-X ${chain}`]
        : [];
    }
    const wanted = guarded.flatMap(({ address, ports }) => [
      ...(index === 0 ? ports : []).map((port) => {
        const [number, protocol] = port.split('/');
        return `-A ${chain} -d ${address}/32 -p ${protocol} -m ${protocol} --dport ${number} -j RETURN`;
      }),
      `-A ${chain} -d ${address}/32 ! -p icmp -j DROP`,
    ]);
    const present = listing.filter((line) => line.startsWith(`-A ${chain} `));
    return [
      ...(present.join() === wanted.join() ? [] : [`:${chain} - [0:0]`, ...wanted]),
      ...(jumps ? [] : [`-I ${jump}`]),
    ];
  });
}

export function nftScript({ nftTable, chains }: Guard, guarded: Guarded): string[] {
  const name = `ip ${nftTable}`;
  const rest = `ct state new ip daddr { ${guarded.map(({ address }) => address).join(', ')} } ip protocol != icmp drop`;
  const open = guarded.flatMap(({ address, ports }) =>
    ports.map((port) => `ip daddr ${address} ${port.replace(/(\d+)\/(\w+)/, '$2 dport $1')} return`),
  );
  const chain = (hook: string, rules: readonly string[]): string[] => [
    `add chain ${name} ${hook} { type filter hook ${hook} priority -150; }`,
    ...rules.map((rule) => `add rule ${name} ${hook} ${rule}`),
  ];
  const table = [
    `add table ${name}`,
    ...Object.keys(chains).flatMap((hook, index) =>
      chain(hook.toLowerCase(), index === 0 ? ['ct state != new return', ...open, rest] : [rest]),
    ),
  ];
  return [`add table ${name}`, `delete table ${name}`, ...(guarded.length > 0 ? table : [])];
}

/** With no address, it removes the rules. */
export async function ensureGuard(guard: Guard, guarded: Guarded): Promise<void> {
  if (!(await findProgram('iptables'))) {
    await runCommand(['nft', '-f', '-'], { input: `${nftScript(guard, guarded).join('\n')}\n` });
    return;
  }
  const changes = iptablesChanges(
    guard,
    guarded,
    (await runCommand(['iptables', '--wait', '-t', 'mangle', '-S'])).split('\n'),
  );
  if (changes.length > 0) {
    const input = ['*mangle', ...changes, 'COMMIT', ''].join('\n');
    await runCommand(['iptables-restore', '--wait', '--noflush'], { input });
  }
}

export async function presentTables(): Promise<string[]> {
  const listing = (await findProgram('nft')) ? (await tryCommand(['nft', 'list', 'tables'])).stdout.split('\n') : [];
  return [SERVICE_GUARD, API_GUARD]
    .map(({ nftTable }) => nftTable)
    .filter((name) => listing.includes(`table ip ${name}`));
}
