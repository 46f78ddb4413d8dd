// A node's share while some Service is served: its floating addresses, and its report to the leader.
import { succeeds } from '../../base/errors.ts';
import { loop, type Task, type Watched } from '../../base/tasks.ts';
import { someOf } from '../../base/text.ts';
import { MINUTE, monotonic, SECOND, sleep } from '../../base/time.ts';
import { ports } from '../../model/ports.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { callServer } from '../../runtime/routes/call-peer.ts';
import { floating } from '../floating/feature.ts';
import { ensureGuard, SERVICE_GUARD } from '../floating/guard.ts';
import { describeHost, findListened } from './host.ts';
import type { Floater, Plan } from './plan.ts';
import { type Report, report } from './routes.ts';

/** An address leaves the link before its rules go. */
const LETTING_GO = 300;
/** A program that restarts does not lose its port meanwhile. */
const PORT_REMEMBERED = 8 * SECOND;

export class Serving {
  readonly #context: NodeContext;
  readonly #plan: Watched<Plan>;
  /** The addresses whose rules are in place. */
  #guarded: readonly Floater[];
  /** kube-proxy's rules outlive it, so it need only have been ready once. */
  #hasProxyRules: boolean;
  #listenedAt = new Map<string, number>();
  #reported = '';

  /** `resumed` says that the plan is the one that the daemon before this one served. */
  constructor(context: NodeContext, plan: Watched<Plan>, resumed: boolean) {
    this.#context = context;
    this.#plan = plan;
    this.#hasProxyRules = resumed;
    this.#guarded = resumed ? this.#own : [];
  }

  get tasks(): Task[] {
    const { ready, programs } = this.#context;
    const on = [this.#plan];
    return [
      loop({ name: "the load balancer's addresses", interval: 30 * SECOND, on: [...on, ready, programs] }, () =>
        this.#hold(),
      ),
      loop({ name: "the load balancer's report", interval: 5 * SECOND, on }, (signal) => this.#report(signal)),
    ];
  }

  get #own(): Floater[] {
    return this.#plan.value.floating.filter(({ candidates }) => candidates.includes(this.#context.node.value.name));
  }

  async #hold(): Promise<void> {
    const { ready, programs, cluster } = this.#context;
    const runs = programs.value.map(({ name }) => name);
    this.#hasProxyRules ||= ready.value.has(runs.includes('kube-proxy') ? 'kube-proxy' : 'kubelet');
    const own = this.#own;
    if (own.length === 0 && this.#guarded.length === 0) {
      return;
    }
    // The rules must never close one of the host's own addresses.
    const { networks } = await describeHost(cluster.value);
    const wanted = own.filter(({ address }) => !networks.some((network) => network.startsWith(`${address}/`)));
    const leaving = this.#guarded.filter(({ address }) => !wanted.some((each) => each.address === address));
    const offer = (): void => {
      const fits = (address: string): boolean =>
        this.#hasProxyRules && this.#guarded.some((each) => each.address === address);
      const claims = wanted.map(({ address, candidates }) => ({ address, candidates, fit: fits(address) }));
      this.#context.use(floating).offer('load-balancer', claims);
    };
    offer();
    if (leaving.length > 0) {
      await sleep(LETTING_GO);
    }
    await ensureGuard(SERVICE_GUARD, wanted);
    this.#guarded = wanted;
    offer();
  }

  /** What keeps this node's addresses from being served, as far as it can tell. */
  flaws(): string[] {
    return this.#own.flatMap(({ address, service }) => {
      const standing = this.#context.use(floating).standing(address);
      const what = `${address}, the address of ${service}`;
      if (standing?.is === 'taken') {
        return [`${standing.mac} answers for ${what}, and no node says that it holds it`];
      }
      return standing?.is === 'cut-off'
        ? [`this node reaches neither its router nor enough nodes to take ${what}`]
        : [];
    });
  }

  /** Those of its addresses that no node holds just now. */
  unheld(): string[] {
    const standing = (address: string): string | undefined => this.#context.use(floating).standing(address)?.is;
    return this.#own.filter(({ address }) => standing(address) === 'moving').map(({ address }) => address);
  }

  async #report(signal: AbortSignal): Promise<number | undefined> {
    const { cluster, node, members, problems } = this.#context;
    const { leader, ports: planned } = this.#plan.value;
    const flaws = this.flaws();
    const fix = `If that is a node, let ${ports.floating}/udp through between the nodes and set their clocks. If it is another host, take the address out of loadBalancer.addresses. If nothing answers, check the link.`;
    problems.set(
      'load-balancer-address',
      flaws.length > 0 ? { severity: 'warning', message: someOf(flaws), fix } : undefined,
    );
    const server = leader && members.find(leader.name);
    if (!server) {
      return MINUTE;
    }
    const [wanted, now] = [Object.keys(planned), monotonic()];
    this.#listenedAt = new Map([
      ...[...this.#listenedAt].filter(([, at]) => now - at < PORT_REMEMBERED),
      ...(await findListened(node.value.address, wanted)).map((port): [string, number] => [port, now]),
    ]);
    const told: Report = {
      ...(await describeHost(cluster.value)),
      busyPorts: wanted.filter((port) => this.#listenedAt.has(port)),
      freePorts: wanted.filter((port) => !this.#listenedAt.has(port)),
      taken: this.#own
        .map(({ address }) => address)
        .filter((address) => this.#context.use(floating).standing(address)?.is === 'taken'),
    };
    const text = JSON.stringify([leader, told]);
    // A leader that cannot be reached is tried again, or replaced.
    if (text !== this.#reported) {
      this.#reported = (await succeeds(callServer(server, report, told, { signal }))) ? text : '';
    }
    return undefined;
  }
}
