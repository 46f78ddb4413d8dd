// From a node's view to nftables chains. A packet takes a fixed number of look-ups, however many policies there are:
// its pod, then its port, then its peer.
import { createHash } from 'node:crypto';
import { addressIn, spanOf, toAddress } from '../../base/ranges.ts';
import { BRIDGE, endpointsOf, TUNNEL } from '../pod-network/plan.ts';
import type { Attachment } from './attachments.ts';
import { HOOKS, unlatching } from './latch.ts';
import { addTo, memoized } from './selection.ts';
import { EVERY_ADDRESS, mergeSpans } from './spans.ts';
import { PROTOCOLS, type View } from './view.ts';

export interface Chain {
  readonly family: 'inet' | 'bridge';
  /** A chain that has one is on the hook that it is named for, or on `hook`. */
  readonly priority?: number;
  readonly hook?: string;
  readonly rules: readonly string[];
}

/** By name. */
export type Ruleset = ReadonlyMap<string, Chain>;

export interface Site {
  /** This node's share of `clusterRange`. */
  readonly podRange: string;
  readonly clusterRange: string;
  readonly attachments: readonly Attachment[];
}

type Direction = 'ingress' | 'egress';

// Every packet is judged, either way, by the connection that it belongs to. So replies pass, a Service's address has been
// replaced by its pod's, and a connection ends with the rule or the pod that it was allowed for.
const CLIENT = 'ct original ip saddr';
const SERVER = 'ct reply ip saddr';
const PORT = 'ct reply proto-src';

/** nftables has no empty set, so there is then no rule. */
function lookUp(key: string, elements: readonly string[], verdict = ''): string[] {
  return elements.length > 0 ? [`${key} { ${elements.join(', ')} } ${verdict}`.trim()] : [];
}

/** The latch's mark comes off in a chain of its own, so that an edit of the rules by hand does not cut pods off. */
function latched(hook: keyof typeof HOOKS, rules: readonly string[]): [string, Chain][] {
  const { family, priority } = HOOKS[hook];
  return [
    [hook, { family, priority, rules }],
    [`unlatch_${hook}`, { family, hook, priority, rules: unlatching(hook) }],
  ];
}

/** Makes the chains that judge one direction of a pod. Each gives a verdict: `return` allows. */
class Verdicts {
  readonly chains = new Map<string, Chain>();
  readonly #view: View;
  readonly #addressesOf: readonly (readonly string[])[];
  readonly #known = new Map<string, string>();

  constructor(view: View, attachments: readonly Attachment[]) {
    this.#view = view;
    const local = new Map<string, string[]>();
    for (const { key, address } of attachments) {
      addTo(local, key, address);
    }
    this.#addressesOf = view.peers.map(({ addresses, pods }) =>
      pods.flatMap((key) => local.get(key) ?? []).concat(addresses ? addresses.split(' ') : []),
    );
  }

  of(direction: Direction, indexes: readonly number[] | undefined): string {
    return indexes
      ? memoized(this.#known, `${direction} ${indexes}`, () => this.#byPort(direction, indexes))
      : 'return';
  }

  #byPort(direction: Direction, indexes: readonly number[]): string {
    const rules = indexes.flatMap((index) => this.#view.rules[index] ?? []);
    const atAnyPort = this.#byPeer(
      direction,
      rules.flatMap(({ peers, ports }) => (ports ? [] : peers)),
      'drop',
    );
    const maps = PROTOCOLS.flatMap((protocol) => {
      const ranges = rules.flatMap(({ peers, ports = [] }) =>
        ports.filter(([each]) => each === protocol).map(([, first, last]) => ({ first, end: last + 1, peers })),
      );
      // Ranges may overlap, and a map's may not. So they are cut wherever one starts or ends.
      const cuts = [...new Set(ranges.flatMap(({ first, end }) => [first, end]))].sort((one, other) => one - other);
      const peersFrom = new Map<number, (readonly number[])[]>();
      for (const { first, end, peers } of ranges) {
        for (const cut of cuts.slice(cuts.indexOf(first), cuts.indexOf(end))) {
          addTo(peersFrom, cut, peers);
        }
      }
      const elements = cuts.flatMap((cut, index) => {
        const [peers, last] = [peersFrom.get(cut), (cuts[index + 1] ?? 0) - 1];
        const ports = last === cut ? cut : `${cut}-${last}`;
        return peers ? [`${ports} : ${this.#byPeer(direction, peers.flat(), atAnyPort)}`] : [];
      });
      return lookUp(`meta l4proto ${protocol.toLowerCase()} ${PORT} vmap`, elements);
    });
    return this.#chain('ports', maps, atAnyPort);
  }

  #byPeer(direction: Direction, listed: readonly number[], otherwise: string): string {
    const indexes = [...new Set(listed)].sort((one, other) => one - other);
    return memoized(this.#known, `${direction} ${indexes} ${otherwise}`, () => {
      const spans = mergeSpans(indexes.flatMap((index) => this.#view.peers[index]?.spans ?? []));
      if (spans.join() === EVERY_ADDRESS.join()) {
        return 'return';
      }
      const addresses = new Set(([] as string[]).concat(...indexes.map((index) => this.#addressesOf[index] ?? [])));
      const ranges = spans.map(([first, last]) => (first === last ? [first] : [first, last]).map(toAddress).join('-'));
      const key = direction === 'ingress' ? CLIENT : SERVER;
      // Apart, since the kernel hashes a set only if it has no range in it.
      return this.#chain(
        'peers',
        [...lookUp(key, [...addresses], 'return'), ...lookUp(key, ranges, 'return')],
        otherwise,
      );
    });
  }

  /** A chain is named for its rules, so that pods share it, and a change leaves the others as they are. */
  #chain(kind: string, lookUps: readonly string[], otherwise: string): string {
    if (lookUps.length === 0 || otherwise === 'return') {
      return otherwise;
    }
    const rules = [...lookUps, otherwise];
    const name = `${kind}-${createHash('sha256').update(rules.join('\n')).digest('hex').slice(0, 24)}`;
    this.chains.set(name, { family: 'inet', rules });
    return `goto ${name}`;
  }
}

export function compile(view: View, site: Site): Ruleset {
  const { podRange, clusterRange, attachments } = site;
  const verdicts = new Verdicts(view, attachments);
  const described = new Map(view.pods.map((pod) => [pod.key, pod]));
  const pods = attachments.map((attachment) => {
    // Until a server has described a pod, only its node reaches it.
    const { ingress, egress } = described.get(attachment.key) ?? { ingress: [], egress: [] };
    return { ...attachment, ingress: verdicts.of('ingress', ingress), egress: verdicts.of('egress', egress) };
  });
  const isolated = (direction: Direction): string[] =>
    pods.filter((pod) => pod[direction] !== 'return').map(({ address }) => address);
  const broadcast = addressIn(podRange, spanOf(podRange).size - 1);
  const byPod = (key: string, direction: Direction): Chain => ({
    family: 'inet',
    rules: [
      `${key} != ${podRange} return`,
      ...lookUp(`${key} vmap`, [...pods.map((pod) => `${pod.address} : ${pod[direction]}`), `${broadcast} : return`]),
      'drop',
    ],
  });
  const fromBridge = [`iifname "${BRIDGE}" meta nfproto ipv6 drop`, `iifname "${BRIDGE}" ip saddr != ${podRange} drop`];
  const forward = [
    ...fromBridge,
    'meta nfproto ipv6 accept',
    `iifname != "${BRIDGE}" ip saddr ${podRange} drop`,
    `iifname != { "${BRIDGE}", "${TUNNEL}" } ip saddr ${clusterRange} drop`,
    'ct state related accept',
    ...lookUp('ct state invalid,untracked ip saddr', isolated('egress'), 'drop'),
    ...lookUp('ct state invalid,untracked ip daddr', isolated('ingress'), 'drop'),
    'ct state invalid,untracked accept',
    // A pod that calls itself through a Service.
    ...lookUp(
      `${CLIENT} . ${SERVER}`,
      pods.map(({ address }) => `${address} . ${address}`),
      'accept',
    ),
    'jump egress',
    'jump ingress',
  ];
  // What the node sends is not looked at, so it reaches all of its pods.
  const input = [
    `iifname != "${BRIDGE}" accept`,
    ...fromBridge,
    // Only the host can exempt packets from tracking, as NodeLocal DNSCache does.
    'ct state related,untracked accept',
    'ct direction reply accept',
    ...lookUp('ct state invalid ip saddr', isolated('egress'), 'drop'),
    'ct state invalid accept',
    'jump egress',
  ];
  const open = pods.filter(({ ingress }) => ingress === 'return');
  return new Map<string, Chain>([
    ...verdicts.chains,
    ['egress', byPod(CLIENT, 'egress')],
    ['ingress', byPod(SERVER, 'ingress')],
    ...latched('forward', forward),
    ...latched('input', input),
    ...bindLinks(site, open, broadcast),
  ]);
}

/**
 * Ties each address to its pod's link, so that it can be neither forged nor inherited, and lets nothing but IPv4 and ARP
 * cross. Not every kernel can tell a link's bridge, so a pod that is not known yet is told by the addresses that it uses.
 */
function bindLinks({ podRange, attachments }: Site, open: readonly Attachment[], broadcast: string): [string, Chain][] {
  const linksOf = (pods: readonly Attachment[]): string[] => pods.map(({ link }) => `"${link}"`);
  const pairs = attachments.map(({ link, address }) => `"${link}" . ${address}`);
  // The bridge's own hooks for IP pass over a frame with a VLAN tag, whose type this does not match.
  const prerouting = [
    ...lookUp('ether type ip iifname . ip saddr', pairs, 'accept'),
    ...lookUp('ether type arp iifname . arp saddr ip', pairs, 'accept'),
    ...lookUp('iifname', linksOf(attachments), 'drop'),
    `iifname "veth*" ip saddr ${podRange} drop`,
    `ether daddr ${endpointsOf(podRange).bridgeMac} ether type != arp drop`,
  ];
  const postrouting = [
    ...lookUp('ether type ip oifname . ip daddr', pairs, 'accept'),
    'ether type arp accept',
    ...lookUp(`ether type ip ip daddr { ${broadcast}, 224.0.0.0/3 } oifname`, linksOf(open), 'accept'),
    ...lookUp('oifname', linksOf(attachments), 'drop'),
    `oifname "veth*" ip daddr ${podRange} drop`,
    `oifname "veth*" ip saddr ${podRange} ip daddr 224.0.0.0/3 drop`,
  ];
  return [...latched('prerouting', prerouting), ['postrouting', { family: 'bridge', priority: 0, rules: postrouting }]];
}
