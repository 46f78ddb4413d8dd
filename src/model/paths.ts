const state = '/var/lib/holdfast';
const run = '/run/holdfast';

/** Where holdfast keeps things on a host. */
export const paths = {
  config: '/etc/holdfast/config.yaml',
  /** Further config files, over which `config` is merged. */
  configFolder: '/etc/holdfast/config.d',
  state,
  journal: `${state}/journal`,
  events: `${state}/events`,
  pki: `${state}/pki`,
  /** One folder of generated config for each program. */
  programs: `${state}/programs`,
  store: `${state}/store`,
  /** A store that came with the machine's image. Holdfast reads it and never changes it. */
  sharedStore: '/opt/holdfast/store',
  /** Image tars here are imported into containerd. */
  images: `${state}/images`,
  /** Copies of holdfast itself, which the units run. */
  releases: `${state}/releases`,
  etcdData: `${state}/etcd`,
  containerdData: `${state}/containerd`,
  auditLog: `${state}/audit/audit.log`,
  adminKubeconfig: `${state}/pki/admin.kubeconfig`,
  run,
  socket: `${run}/holdfast.sock`,
  containerdState: `${run}/containerd`,
  containerdSocket: `${run}/containerd/containerd.sock`,
  units: '/etc/systemd/system',
  hosts: '/etc/hosts',
  kubelet: '/var/lib/kubelet',
  cniConfig: '/etc/cni/net.d',
  /** Where containerd looks with the built-in network. It takes the first file by name, so no other's may be there. */
  builtinCniConfig: `${run}/cni`,
  /** The runtime's record of each pod's network. */
  cniResults: '/var/lib/cni/results',
  cniPlugins: '/opt/cni/bin',
} as const;
