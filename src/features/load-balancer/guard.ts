// A floating address is one of the host's, so every program that listens on all of them would answer there. These rules
// let in only the Service's ports, and of those only what kube-proxy has sent on to an endpoint.
import { findProgram, runCommand, tryCommand } from '../../base/command.ts';
import type { Traces } from '../../runtime/feature.ts';
import type { Floater } from './plan.ts';

type Guarded = readonly Pick<Floater, 'address' | 'ports'>[];

const NFT_TABLE = 'ip holdfast-load-balancer';
/** In the mangle table, which comes before the translation of addresses and before the host's firewall. */
const CHAINS = { PREROUTING: 'HOLDFAST-LB-PORTS', INPUT: 'HOLDFAST-LB-HOST' } as const;

/** The input for iptables-restore that turns what `iptables -t mangle -S` lists into the wanted rules. */
export function iptablesChanges(guarded: Guarded, listing: readonly string[]): string[] {
  return Object.entries(CHAINS).flatMap(([hook, chain]) => {
    const jump = `${hook} -m conntrack --ctstate NEW -j ${chain}`;
    const jumps = listing.includes(`-A ${jump}`);
    if (guarded.length === 0) {
      return listing.includes(`-N ${chain}`)
        ? [`:${chain} - [0:0]`, ...(jumps ? [`-D ${jump}`] : []), `-X ${chain}`]
        : [];
    }
    const wanted = guarded.flatMap(({ address, ports }) => [
      ...(hook === 'INPUT' ? [] : ports).map((port) => {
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

export function nftScript(guarded: Guarded): string[] {
  const rest = `ct state new ip daddr { ${guarded.map(({ address }) => address).join(', ')} } ip protocol != icmp drop`;
  const open = guarded.flatMap(({ address, ports }) =>
    ports.map((port) => `ip daddr ${address} ${port.replace(/(\d+)\/(\w+)/, '$2 dport $1')} return`),
  );
  const chain = (hook: string, rules: readonly string[]): string[] => [
    `add chain ${NFT_TABLE} ${hook} { type filter hook ${hook} priority -150; }`,
    ...rules.map((rule) => `add rule ${NFT_TABLE} ${hook} ${rule}`),
  ];
  const table = [
    `add table ${NFT_TABLE}`,
    ...chain('prerouting', ['ct state != new return', ...open, rest]),
    ...chain('input', [rest]),
  ];
  return [`add table ${NFT_TABLE}`, `delete table ${NFT_TABLE}`, ...(guarded.length > 0 ? table : [])];
}

/** With no address, it removes the rules. */
export async function ensureGuard(guarded: Guarded): Promise<void> {
  if (!(await findProgram('iptables'))) {
    await runCommand(['nft', '-f', '-'], { input: `${nftScript(guarded).join('\n')}\n` });
    return;
  }
  const changes = iptablesChanges(
    guarded,
    (await runCommand(['iptables', '--wait', '-t', 'mangle', '-S'])).split('\n'),
  );
  if (changes.length > 0) {
    const input = ['*mangle', ...changes, 'COMMIT', ''].join('\n');
    await runCommand(['iptables-restore', '--wait', '--noflush'], { input });
  }
}

/** Reset's own stage for packet rules removes the iptables chains. */
export function traces(): Traces {
  const isThere = async (): Promise<boolean> =>
    (await findProgram('nft')) !== undefined &&
    (await tryCommand(['nft', 'list', 'table', ...NFT_TABLE.split(' ')])).code === 0;
  return {
    name: 'load-balancer',
    title: "Remove the load balancer's packet rules",
    list: async () => ((await isThere()) ? [`nftables table ${NFT_TABLE}`] : []),
    async remove() {
      if (await isThere()) {
        await runCommand(['nft', 'delete', 'table', ...NFT_TABLE.split(' ')]);
      }
    },
  };
}
