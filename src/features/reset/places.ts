import { dirname } from 'node:path';
import { paths } from '../../model/paths.ts';
import type { DataPlaces } from '../../model/places.ts';
import { SOCKETS } from '../container-runtime/usual-sockets.ts';
import { SHUTDOWN_FILES } from '../health/runtime/shutdown.ts';
import {
  CONTAINERD_ENTRIES,
  ETCD_ENTRIES,
  ETCD_LOG_ENTRIES,
  KEPT_STATE_FOLDERS,
  SHARED_STATE_FOLDERS,
  STATE_ENTRIES,
} from './state-names.ts';

/** A folder in which holdfast or its programs make things. Reset removes the entries that are both ours and new. */
export interface Place {
  readonly folder: string;
  readonly ours: RegExp;
}

const EVERYTHING = /^/;

/** What a kubelet makes. A registry login (config.json) or seccomp profiles beside them are the operator's. */
const KUBELET_ENTRIES =
  /^(pods|plugins|plugins_registry|pod-resources|pods-api|device-plugins|checkpoints|pki|image_manager|volumeplugins|\w+_state|\w+\.damaged-\d{8}T\d{6}Z|\.\d+)$/;

/** Where a restore unpacks a backup, keys and all. One that was killed leaves it behind. */
export const RESTORE_FOLDER: string = `${paths.state}-restore`;
const POD_LOGS = '/var/log/pods';
export const LOGIND_DROP_INS = '/etc/systemd/logind.conf.d';
export const NETWORK_NAMESPACES = '/run/netns';
/** containerd's shims put their sockets here whatever containerd's own folder is, and share it with Docker's. */
export const SHARED_RUNTIME = '/run/containerd';

function dataPlaces({ etcd, etcdLog, kubelet, containerd }: DataPlaces): Place[] {
  return [
    { folder: kubelet, ours: KUBELET_ENTRIES },
    // The folders that a kubelet, started too early by its package, leaves empty.
    ...['pods', 'plugins', 'plugins_registry', 'pod-resources', 'device-plugins', 'pki'].map((name) => ({
      folder: `${kubelet}/${name}`,
      ours: EVERYTHING,
    })),
    { folder: etcd, ours: ETCD_ENTRIES },
    ...(etcdLog === `${etcd}/member/wal` ? [] : [{ folder: etcdLog, ours: ETCD_LOG_ENTRIES }]),
    { folder: containerd, ours: CONTAINERD_ENTRIES },
  ];
}

export const PLACES: readonly Place[] = [
  ...dataPlaces({
    etcd: paths.etcdData,
    etcdLog: `${paths.etcdData}/member/wal`,
    kubelet: paths.kubelet,
    containerd: paths.containerdData,
  }),
  { folder: POD_LOGS, ours: /^[^_]+_[^_]+_[^_]+$/ },
  { folder: '/var/log/containers', ours: /-[0-9a-f]{64}\.log$/ },
  { folder: LOGIND_DROP_INS, ours: /^99-kubelet\.conf$/ },
  { folder: paths.run, ours: EVERYTHING },
  { folder: paths.state, ours: STATE_ENTRIES },
  ...Object.entries(SHARED_STATE_FOLDERS).map(([name, ours]) => ({ folder: `${paths.state}/${name}`, ours })),
];

/** The places that a config adds by moving a program's data. */
export function movedPlaces(data: DataPlaces): Place[] {
  const isUsual = ({ folder, ours }: Place): boolean =>
    PLACES.some((usual) => usual.folder === folder && usual.ours === ours);
  return dataPlaces(data).filter((place) => !isUsual(place));
}

/** Where an operator may have mounted a disk for holdfast to use. It stays mounted, and is cleared of what is ours. */
export function listDiskPoints(data: DataPlaces): string[] {
  return [paths.state, paths.etcdData, paths.containerdData, paths.kubelet, POD_LOGS, ...Object.values(data)];
}

/** Links that init and join make where nothing is. They are ours for as long as they lead into the state folder. */
export const LINKS: readonly string[] = ['/usr/local/bin/holdfast', '/usr/local/bin/kubectl', '/root/.kube/config'];

const SHARED_FOLDERS = [
  ...PLACES.map(({ folder }) => folder),
  ...LINKS.map((link) => dirname(link)),
  dirname(paths.config),
  paths.configFolder,
  paths.cniConfig,
  paths.cniPlugins,
  paths.cniResults,
  ...KEPT_STATE_FOLDERS.map((name) => `${paths.state}/${name}`),
  dirname(SHUTDOWN_FILES.scopes),
  NETWORK_NAMESPACES,
  `${SHARED_RUNTIME}/s`,
  ...SOCKETS.map(({ usual }) => dirname(usual)),
  `${paths.units}/multi-user.target.wants`,
];

function withParents(folder: string): string[] {
  return folder === '/' ? [] : [folder, ...withParents(dirname(folder))];
}

/** Folders that are made on the way, deepest first. Reset removes those that are both new and empty. */
export const FOLDERS: readonly string[] = [...new Set(SHARED_FOLDERS.flatMap(withParents))].sort().reverse();

/**
 * Kernel settings that holdfast, the kubelet, kube-proxy or the CNI plugins change.
 * A change of ip_forward resets accept_redirects, so that one follows it.
 */
export const SYSCTLS: readonly string[] = [
  'net/ipv4/ip_forward',
  'net/ipv4/conf/all/accept_redirects',
  'net/ipv4/conf/all/route_localnet',
  'net/ipv6/conf/all/forwarding',
  'net/bridge/bridge-nf-call-iptables',
  'net/bridge/bridge-nf-call-ip6tables',
  'net/netfilter/nf_conntrack_max',
  'net/netfilter/nf_conntrack_tcp_be_liberal',
  'net/netfilter/nf_conntrack_tcp_timeout_close_wait',
  'net/netfilter/nf_conntrack_tcp_timeout_established',
  'kernel/keys/root_maxbytes',
  'kernel/keys/root_maxkeys',
  'kernel/panic',
  'kernel/panic_on_oops',
  'vm/overcommit_memory',
  'vm/panic_on_oom',
];

/**
 * The least that the daemon keeps these at. On cgroup v2 each container takes one of root's inotify instances, of which
 * a kernel allows 128. Each enters the footprint only when it is first raised.
 */
export const RAISED_LIMITS: Readonly<Record<string, number>> = {
  'fs/inotify/max_user_instances': 8192,
  'fs/inotify/max_user_watches': 1048576,
};
