import { tolerate } from '../../../base/errors.ts';
import { exists, listFolder } from '../../../base/files.ts';
import { findSocketHolders, listListeners, type Protocol } from '../../../base/sockets.ts';
import { nodeSettingsOf } from '../../../model/config/node-settings.ts';
import { paths } from '../../../model/paths.ts';
import { ports, tunnelPortOf } from '../../../model/ports.ts';
import {
  defineCheck,
  failure,
  type Obstacle,
  type PreflightCheck,
  type Subject,
  warning,
} from '../../../runtime/checks/preflight.ts';
import { RESET_JOURNAL_PATH } from '../../../runtime/journal.ts';
import {
  describeProcess,
  flagOf,
  type HostProcess,
  howToStop,
  isOwnProgram,
  isShim,
  listProcesses,
  nameProcess,
  sharesOurNetwork,
} from '../../../runtime/processes.ts';

interface PortUse {
  readonly port: number;
  readonly protocol: Protocol;
  readonly user: string;
}

const TUNNEL_USER = 'the pod network';

function portsNeeded({ role, config, cluster }: Subject): PortUse[] {
  const tcp = (user: string, ...numbers: number[]): PortUse[] =>
    numbers.map((port) => ({ port, protocol: 'tcp', user }));
  const udp = (user: string, ...numbers: number[]): PortUse[] =>
    numbers.map((port) => ({ port, protocol: 'udp', user }));
  const server = [
    ...tcp('etcd', ports.etcdClient, ports.etcdPeer, ports.etcdMetrics),
    ...tcp('the API server', ports.api),
    ...tcp('the controller manager', ports.controllerManager),
    ...tcp('the scheduler', ports.scheduler),
  ];
  return [
    ...tcp('the holdfast daemon', ports.daemon, ports.metrics, ports.gossip, ports.names),
    ...udp('the holdfast daemon', ports.gossip, ports.names),
    ...tcp('the API balancer', ports.balancer, ports.balancerStatus),
    ...tcp('the kubelet', ports.kubelet, ports.kubeletHealth),
    ...(nodeSettingsOf(role, config, cluster).kubeProxy
      ? tcp('kube-proxy', ports.kubeProxyHealth, ports.kubeProxyMetrics)
      : []),
    ...(cluster.network === 'none' ? [] : udp(TUNNEL_USER, tunnelPortOf(cluster))),
    ...(role === 'server' ? server : []),
  ];
}

export interface TakenPort extends PortUse {
  readonly holder: HostProcess | undefined;
}

async function gatherPorts(subject: Subject): Promise<TakenPort[]> {
  const [listeners, links] = await Promise.all([listListeners(), listFolder('/sys/class/net')]);
  const overlayIsOurs = links.some((name) => name.startsWith('holdfast'));
  const taken = portsNeeded(subject).flatMap((use) => {
    const listener = listeners.find(({ port, protocol }) => port === use.port && protocol === use.protocol);
    return listener && !(use.user === TUNNEL_USER && overlayIsOurs) ? [{ use, inode: listener.inode }] : [];
  });
  const holders = await findSocketHolders(taken.map(({ inode }) => inode));
  // A socket that closed during the search has no holder, and is no conflict either.
  const stillOpen = taken.length > 0 ? (await listListeners()).map(({ inode }) => inode) : [];
  return Promise.all(
    taken
      .filter(({ inode }) => stillOpen.includes(inode))
      .map(async ({ use, inode }) => {
        const pid = holders.get(inode);
        return { ...use, holder: pid === undefined ? undefined : await describeProcess(pid) };
      }),
  );
}

export function judgePorts(taken: readonly TakenPort[]): Obstacle[] {
  return taken.flatMap(({ port, protocol, user, holder }) => {
    const needed = `port ${port}/${protocol}, which ${user} needs,`;
    if (holder) {
      const fix = `Move it to another port, or stop it: ${howToStop(holder)}`;
      return isOwnProgram(holder) ? [] : [failure(`${needed} is held by ${nameProcess(holder)}`, fix)];
    }
    if (user === TUNNEL_USER) {
      const fix = 'Find it with "ip -d link show type vxlan", and remove it with "ip link delete NAME".';
      return [failure(`${needed} is held by another VXLAN link`, fix)];
    }
    return [failure(`${needed} is taken`, `Find its holder with "sudo ss -lpn sport = :${port}", and stop it.`)];
  });
}

async function listForeign(...names: string[]): Promise<HostProcess[]> {
  const candidates = (await listProcesses(names)).filter((entry) => !isOwnProgram(entry));
  const here = await Promise.all(candidates.map(({ pid }) => sharesOurNetwork(pid)));
  return candidates.filter((_, index) => here[index]);
}

export function listForeignKubelets(): Promise<HostProcess[]> {
  return listForeign('kubelet', 'kubelite', 'k3s-server', 'k3s-agent');
}

export interface KubeletFacts {
  readonly running: readonly HostProcess[];
  /** Units that would start another kubelet at the next boot. */
  readonly enabled: readonly string[];
}

const KUBELET_UNITS = ['kubelet', 'k3s', 'k3s-agent', 'rke2-server', 'rke2-agent', 'k0sworker', 'k0scontroller'];

async function gatherKubelets(): Promise<KubeletFacts> {
  const [running, wanted] = await Promise.all([
    listForeignKubelets(),
    listFolder(`${paths.units}/multi-user.target.wants`),
  ]);
  return { running, enabled: KUBELET_UNITS.map((name) => `${name}.service`).filter((unit) => wanted.includes(unit)) };
}

/** Folders that a kubelet left behind say nothing about whether one runs, so they are not looked at. */
export function judgeKubelets({ running, enabled }: KubeletFacts): Obstacle[] {
  if (running.length > 0) {
    return running.map((entry) =>
      failure(`another kubelet is running: ${nameProcess(entry)}`, `Stop it: ${howToStop(entry)}`),
    );
  }
  return enabled.map((unit) =>
    warning(`${unit} is enabled, and may start another kubelet at boot`, `Run "systemctl disable --now ${unit}".`),
  );
}

export function judgeRuntimes(running: readonly HostProcess[]): Obstacle[] {
  const pods = running.filter((entry) => isShim(entry) && flagOf(entry.argv, '-namespace') === 'k8s.io');
  if (pods[0]) {
    const socket = flagOf(pods[0].argv, '-address') ?? 'its socket';
    return [
      failure(
        `another containerd (${socket}) still runs Kubernetes pods, ${pods.length} in all`,
        'Reset the cluster that they belong to, as with "kubeadm reset", or disable its kubelet and reboot.',
      ),
    ];
  }
  return running
    .filter((entry) => !isShim(entry))
    .map((entry) =>
      warning(
        `another containerd is running: ${nameProcess(entry)}; holdfast runs its own beside it and shares no images`,
        `If nothing needs it, stop it: ${howToStop(entry)}`,
      ),
    );
}

function judgeUnfinishedReset(begun: boolean): Obstacle[] {
  return begun ? [failure('a reset of this host was cut short', 'Run "holdfast reset" to finish it.')] : [];
}

export const conflictChecks: readonly PreflightCheck[] = [
  defineCheck('ports', gatherPorts, judgePorts),
  defineCheck('foreign-kubelet', gatherKubelets, judgeKubelets),
  defineCheck('foreign-containerd', () => listForeign('containerd', 'containerd-shim'), judgeRuntimes),
  defineCheck('unfinished-reset', () => tolerate(exists(RESET_JOURNAL_PATH), 'EACCES'), judgeUnfinishedReset),
];
