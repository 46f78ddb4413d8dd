import type { Distribution } from '../../../model/finding.ts';
import { matching, type Sign } from '../cause.ts';

export type Marker = 'boot' | 'start' | 'shutdown';

export const BOOT: readonly Sign[] = [
  matching('boot|reboot', /^-- (?:Boot [0-9a-f]{32}|Reboot) --/),
  'Linux version & kernel & gcc|clang',
  'running in system mode & systemd',
  'Journal started & systemd-journald',
];

/** Lines that say what the machine was doing, against which errors are judged. */
export const MARKERS: Readonly<Record<Marker, readonly Sign[]>> = {
  boot: BOOT,
  start: [
    'Kubelet version & kubeletVersion',
    'Started kubelet & server.go',
    'starting containerd & revision',
    'Starting k3s|Starting rke2',
    'starting an etcd server|etcdmain: etcd Version|starting etcd server',
    'external host was not specified',
  ],
  shutdown: [
    'System is rebooting|System is powering down',
    'Stopped target & Multi-User|Graphical Interface',
    'Shutdown manager detected new shutdown event',
    'received signal; shutting down',
  ],
};

/** In order of precedence: several of these install with kubeadm or mention it. */
export const DISTRIBUTIONS: readonly (readonly [Distribution, string])[] = [
  ['holdfast', '/var/lib/holdfast|holdfast.service|/run/holdfast'],
  ['openshift', 'openshift|machine-config-daemon|rpm-ostree|rendered-worker|rendered-master'],
  ['rke2', 'rke2'],
  ['k3s', 'k3s'],
  ['kops', 'kops|protokube|nodeup'],
  ['kubeadm', 'kubeadm|/etc/kubernetes/manifests|/var/lib/kubelet/config.yaml|bootstrap-kubelet.conf'],
];

/** Words that make a line worth reading for its level. */
export const TROUBLE = "error|err|erro|failed|fatal|fata|panic|unable to|cannot|could not|couldn't|invalid|timed out";

/** The names under which a node's programs, and the wrappers and containers that run them, appear in a syslog header. */
export const NODE_PROGRAM: RegExp =
  /kube|k[038]s|rke|etcd|container|docker|cri|runc|rkt|podman|conmon|dns|flannel|calico|cilium|rancher|openshift|origin|machine-config|holdfast|node|cloud-init|journal|^(?:ba)?sh$|\.sh$|^[0-9a-f]{12}$/;
