import { createHash } from 'node:crypto';
import { dirname } from 'node:path';
import { stringify } from 'smol-toml';
import { SYSTEM_PATH } from '../../../base/command.ts';
import { isRecord } from '../../../base/data.ts';
import { merged } from '../../../base/merge.ts';
import { paths } from '../../../model/paths.ts';
import { dataPlacesOf } from '../../../model/places.ts';
import type { Program } from '../../../model/program.ts';
import type { Inputs } from '../../../runtime/programs/inputs.ts';
import { atLeast, fileOf, flagsOf, proxyEnvironment } from '../../../runtime/programs/settings.ts';

const CONFIG = fileOf('containerd', 'config.toml');
const CRI = {
  whole: 'io.containerd.grpc.v1.cri',
  runtime: 'io.containerd.cri.v1.runtime',
  images: 'io.containerd.cri.v1.images',
} as const;

export function containerd(inputs: Inputs): Program {
  const { config, installed } = inputs;
  const own = config.programs.containerd;
  // Named by its content, so that a mirror taken out of the config leaves no file in force.
  const digest = createHash('sha256').update(JSON.stringify(config.registryMirrors)).digest('hex');
  const registries = fileOf('containerd', `registries-${digest.slice(0, 8)}`);
  const hostFiles = Object.entries(config.registryMirrors).map(([registry, mirrors]) => [
    `${registries}/${registry}/hosts.toml`,
    hostsFile(mirrors),
  ]);
  const settings = {
    root: paths.containerdData,
    state: paths.containerdState,
    grpc: { address: paths.containerdSocket },
    ...criSettings(inputs, registries),
  };
  const shimFolder = dirname(installed.binary('containerd-shim-runc-v2'));
  return {
    name: 'containerd',
    description: 'The container runtime of the kubelet',
    command: [installed.binary('containerd'), ...flagsOf({ config: CONFIG }, own.extraArgs)],
    environment: { PATH: `${shimFolder}:${SYSTEM_PATH}`, ...proxyEnvironment(inputs), ...own.environment },
    files: { [CONFIG]: `${stringify(merged(settings, own.config))}\n`, ...Object.fromEntries(hostFiles) },
    // Shims, and with them the pods, outlive a restart of containerd.
    service: {
      KillMode: 'process',
      Delegate: 'yes',
      OOMScoreAdjust: '-999',
      LimitNOFILE: '1048576',
      TasksMax: 'infinity',
    },
    dataFolders: [dataPlacesOf(config).containerd],
    needs: [],
    probe: { kind: 'cri' },
  };
}

function hostsFile(mirrors: readonly string[]): string {
  const hosts = mirrors.map((mirror) => [mirror, { capabilities: ['pull', 'resolve'] }]);
  return `${stringify({ host: Object.fromEntries(hosts) })}\n`;
}

/**
 * containerd 2 splits the CRI plugin in two, and in a version 3 file ignores settings under the old name. It converts
 * a version 2 file by itself, so a user who has only the old name gets that, and keeps their settings over an upgrade.
 */
function usesVersion3({ installed, config }: Inputs): boolean {
  const { version, plugins } = config.programs.containerd.config;
  const names = isRecord(plugins) ? Object.keys(plugins) : [];
  const hasOnlyOldName = names.includes(CRI.whole) && !names.includes(CRI.runtime) && !names.includes(CRI.images);
  return atLeast(installed.versions.containerd, '2.0') && (version === undefined ? !hasOnlyOldName : version !== 2);
}

function criSettings(inputs: Inputs, registries: string): Record<string, unknown> {
  const { cluster, installed, host } = inputs;
  const isVersion3 = usesVersion3(inputs);
  const options = { SystemdCgroup: true, BinaryName: installed.binary('runc'), Root: `${paths.containerdState}/runc` };
  const plugins = cluster.network === 'builtin' ? installed.cniFolder : paths.cniPlugins;
  const binaries =
    isVersion3 && atLeast(installed.versions.containerd, '2.1') ? { bin_dirs: [plugins] } : { bin_dir: plugins };
  const runtime = {
    restrict_oom_score_adj: !host.canLowerOomScore,
    disable_apparmor: !host.hasAppArmorParser,
    cni: { ...binaries, conf_dir: cluster.network === 'builtin' ? paths.builtinCniConfig : paths.cniConfig },
    containerd: { runtimes: { runc: { runtime_type: 'io.containerd.runc.v2', options } } },
  };
  const registry = { config_path: registries };
  const others = {
    'io.containerd.internal.v1.opt': { path: `${dataPlacesOf(inputs.config).containerd}/opt` },
    'io.containerd.nri.v1.nri': { disable: true },
  };
  if (isVersion3) {
    const images = { pinned_images: { sandbox: installed.images.pause }, registry };
    return {
      version: 3,
      plugins: { [CRI.runtime]: runtime, [CRI.images]: images, ...others },
    };
  }
  const cri = { ...runtime, sandbox_image: installed.images.pause, registry };
  return { version: 2, plugins: { [CRI.whole]: cri, ...others } };
}
