import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { findHolder } from '../../base/addresses.ts';
import { MINUTE, monotonic } from '../../base/time.ts';
import { tunnelPortOf } from '../../model/ports.ts';
import type { MemberBook } from '../../runtime/members.ts';
import type { NodeState } from '../../runtime/state.ts';
import { CNI_FILE, CNI_LINK } from './cni.ts';
import { KERNEL_SWITCHES } from './kernel.ts';
import { checkForwarding, ensureRoutes } from './links.ts';
import { ensurePodNetwork } from './network.ts';
import { BRIDGE, type PodNetworkPlan, podMtu, TUNNEL } from './plan.ts';
import { checkRules, concernsTunnel, ensureRules } from './rules.ts';
import { presentTick } from './saved-rules.ts';

/** For what neither the fingerprint nor the look at each tick shows, such as a further address on a link. */
const FULL_CHECK_INTERVAL = 10 * MINUTE;
const USUAL_MTU = 1500;

type Wanted = Omit<PodNetworkPlan, 'mtu'>;

/** Undefined until the node has been given a pod range. */
export function wantedPodNetwork({ node, cluster }: NodeState, members: MemberBook): Wanted | undefined {
  const podRange = members.find(node.name)?.podRange;
  if (podRange === undefined) {
    return undefined;
  }
  return {
    address: node.address,
    podRange,
    clusterRange: cluster.podRange,
    serviceRange: cluster.serviceRange,
    tunnelPort: tunnelPortOf(cluster),
    peers: members.list.flatMap(({ address, podRange }) => (podRange ? [{ address, podRange }] : [])),
  };
}

/** Keeps the pod network to a plan. A call starts no process unless something has changed or a check is due. */
export class PodNetworkKeeper {
  #last: { readonly plan: PodNetworkPlan; readonly fingerprint: string; readonly at: number } | undefined;
  #tick = presentTick();

  /** Returns the repairs: changes that were needed although the plan was the same as before. */
  async keep(wanted: Wanted): Promise<string[]> {
    const last = this.#last;
    const linkMtu = linkMtuOf(wanted.address);
    const mtu = linkMtu === undefined && last ? last.plan.mtu : podMtu(linkMtu ?? USUAL_MTU, wanted.address);
    const plan = { ...wanted, mtu };
    const samePlan = isDeepStrictEqual(plan, last?.plan);
    if (last?.fingerprint === podNetworkFingerprint() && monotonic() - last.at < FULL_CHECK_INTERVAL) {
      if (samePlan) {
        return this.#checkAtTick(plan);
      }
      // Every node hears of every join, which changes nothing here but the routes and who may use the tunnel.
      if (isDeepStrictEqual({ ...plan, peers: last.plan.peers }, last.plan)) {
        const written = await ensureRules(plan);
        await ensureRoutes(plan);
        this.#last = { plan, fingerprint: podNetworkFingerprint(), at: last.at };
        return written.filter((line) => !concernsTunnel(line));
      }
    }
    const changes = await ensurePodNetwork(plan);
    this.#last = { plan, fingerprint: podNetworkFingerprint(), at: monotonic() };
    return samePlan ? changes : [];
  }

  /** Packet rules and the forwarding table cannot be read without starting a process. */
  async #checkAtTick(plan: PodNetworkPlan): Promise<string[]> {
    const tick = presentTick();
    if (tick === this.#tick) {
      return [];
    }
    const repairs = [...(await checkRules(plan)), ...(await checkForwarding(plan))];
    this.#tick = tick;
    return repairs;
  }
}

/** The MTU of the interface that holds an address, if one does. */
function linkMtuOf(address: string): number | undefined {
  const holder = findHolder(address);
  const text = holder && peek(`/sys/class/net/${holder.link}/mtu`);
  return text ? Number(text) : undefined;
}

/** Changes when a link, route or switch of the pod network does. It starts no process, so it can be taken often. */
function podNetworkFingerprint(): string {
  const attributes = [BRIDGE, TUNNEL].flatMap((name) =>
    ['ifindex', 'flags', 'mtu'].map((attribute) => `/sys/class/net/${name}/${attribute}`),
  );
  const routes = peek('/proc/net/route').split('\n');
  const neighbours = peek('/proc/net/arp').split('\n');
  return [
    ...[...attributes, ...KERNEL_SWITCHES, CNI_FILE, CNI_LINK].map(peek),
    ...routes.filter((line) => line.startsWith(TUNNEL) || line.startsWith(BRIDGE)),
    neighbours.filter((line) => line.endsWith(TUNNEL) && line.includes(' 0x6 ')).length,
  ].join('\n');
}

// These files live in memory, where a read costs far less than a trip through the thread pool.
function peek(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
