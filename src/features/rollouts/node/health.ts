import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import { isReady, type Node } from '../../../base/clients/kubernetes-types.ts';
import { showUnits } from '../../../base/clients/systemd.ts';
import { Failure, messageOf, succeeds } from '../../../base/errors.ts';
import { knock } from '../../../base/sockets.ts';
import { SECOND } from '../../../base/time.ts';
import { ports } from '../../../model/ports.ts';
import type { Program } from '../../../model/program.ts';
import { collections } from '../../../model/resources.ts';
import { createProber } from '../../health/probes.ts';
import { type Health, NETWORK_CHECK } from './host.ts';

export interface Surroundings {
  readonly name: string;
  readonly bootId: string;
  readonly api: Kubernetes;
  readonly programs: readonly Program[];
  /** The addresses of a few other nodes. */
  readonly peers: readonly string[];
  /** Their addresses in the pod network, which only the tunnel reaches. */
  readonly gateways: readonly string[];
  /** The address of the cluster's DNS Service. */
  readonly dns: string;
}

const TIMEOUT = 3 * SECOND;
type Check = readonly [name: string, trouble: string];

async function checkProgram({ name, probe }: Program, signal: AbortSignal): Promise<Check[]> {
  const prober = createProber(probe);
  const { kind, reason } = await prober.ask(TIMEOUT, signal).finally(() => prober.close());
  return [[name, kind === 'ready' ? '' : reason || kind]];
}

async function checkNode({ api, name, bootId }: Surroundings, signal: AbortSignal): Promise<Check[]> {
  try {
    const node = await api.get<Node>(`${collections.nodes}/${name}`, { timeout: TIMEOUT, signal });
    // A Node stays Ready for a while after its kubelet has gone, even across a reboot.
    const current = node.status?.nodeInfo?.bootID === bootId;
    const said = node.status?.conditions?.find(({ type }) => type === 'Ready')?.message;
    const trouble = current ? `is not Ready: ${said}` : 'its kubelet has not reported since the boot';
    return [
      ['API', ''],
      ['Node', current && isReady(node) ? '' : trouble],
    ];
  } catch (error) {
    return [
      ['API', messageOf(error)],
      ['Node', 'cannot be read'],
    ];
  }
}

const DNS_PORT = 53;
/** Each connection goes to one pod by chance, and that may be on a server that has just died. */
const DNS_TRIES = 8;

async function anyAnswers(addresses: readonly string[], port: number): Promise<boolean> {
  const reach = async (address: string): Promise<void> => {
    if ((await knock(address, port, TIMEOUT)) !== 'open') {
      throw new Failure(`${address} does not answer`);
    }
  };
  return succeeds(Promise.any(addresses.map(reach)));
}

/** A lone server's own API answers whatever has become of its network. */
async function checkNetwork({ peers, gateways, dns }: Surroundings): Promise<Check[]> {
  const [nodes, pods, service] = await Promise.all([
    anyAnswers(peers, ports.daemon),
    anyAnswers(gateways, ports.daemon),
    anyAnswers(Array<string>(DNS_TRIES).fill(dns), DNS_PORT),
  ]);
  return [
    [NETWORK_CHECK, nodes ? '' : 'no other node answers'],
    ['pod traffic', pods ? '' : "no other node's pods can be reached"],
    ['DNS', service ? '' : `no pod answers for the Service at ${dns}`],
  ];
}

async function checkUnits(units: readonly string[], signal: AbortSignal): Promise<Check[]> {
  const states = await showUnits(units, signal).catch(() => []);
  return states.map(({ active, sub, result }, index) => {
    const settled = active !== 'failed' && active !== 'activating';
    return [units[index] ?? '', settled ? '' : `is ${active} (${active === 'failed' ? result : sub})`];
  });
}

/** Asks everything afresh. What the supervisor last saw may date from before the restart that is being judged. */
export async function checkHealth(node: Surroundings, units: readonly string[], signal: AbortSignal): Promise<Health> {
  const checks = await Promise.all([
    // Causes before their effects, which is how the failures are listed.
    checkNetwork(node),
    ...node.programs.map((program) => checkProgram(program, signal)),
    checkUnits(units, signal),
    checkNode(node, signal),
  ]);
  signal.throwIfAborted();
  return Object.fromEntries(checks.flat());
}
