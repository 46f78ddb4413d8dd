import { dirname } from 'node:path';
import { stringify } from 'smol-toml';
import { SYSTEM_PATH } from '../../../base/command.ts';
import { isRecord } from '../../../base/data.ts';
import { merged } from '../../../base/merge.ts';
import { paths } from '../../../model/paths.ts';
import { dataPlacesOf } from '../../../model/places.ts';
import type { Program } from '../../../model/program.ts';
import { valueAt } from '../../../runtime/config/settings.ts';
import type { Inputs } from '../../../runtime/programs/inputs.ts';
import { atLeast, fileOf, flagsOf, proxyEnvironment } from '../../../runtime/programs/settings.ts';
import { CNI_PLUGIN_LINKS } from '../../container-runtime/cni-plugins.ts';
import { CRI, mergeDropIns, readDropIns, settingAt } from '../../container-runtime/drop-ins.ts';
import { NRI_SOCKET } from '../../container-runtime/usual-sockets.ts';
import { loadRegistries } from '../../registries/files.ts';
import { registrySettings } from '../../registries/hosts.ts';

const CONFIG = fileOf('containerd', 'config.toml');
const RUNC_SHIM = 'io.containerd.runc.v2';

type Settings = Readonly<Record<string, unknown>>;

export function containerd(inputs: Inputs): Program {
  const { config, installed } = inputs;
  const own = config.programs.containerd;
  const isVersion3 = usesVersion3(inputs);
  const registryAt = ['plugins', isVersion3 ? CRI.images : CRI.whole, 'registry'];
  const given = valueAt(own.config, [...registryAt, 'config_path']);
  const { section, files } = registrySettings(
    loadRegistries(config).registries,
    typeof given === 'string' ? given : '',
  );
  const added = mergeDropIns(readDropIns(config), isVersion3);
  const layers = [
    { root: paths.containerdData, state: paths.containerdState, grpc: { address: paths.containerdSocket } },
    criSettings(inputs, added),
    added,
    own.config,
    // An empty config_path is how an operator asks for containerd's older registry settings instead.
    given === '' && Object.keys(config.registries).length === 0 ? {} : settingAt(registryAt, section),
  ];
  // Other runtimes, such as NVIDIA's, look for runc.
  const folders = ['containerd-shim-runc-v2', 'runc'] as const;
  const PATH = [...folders.map((name) => dirname(installed.binary(name))), SYSTEM_PATH].join(':');
  return {
    name: 'containerd',
    description: 'The container runtime of the kubelet',
    command: [installed.binary('containerd'), ...flagsOf({ config: CONFIG }, own.extraArgs)],
    environment: { PATH, ...proxyEnvironment(inputs), ...own.environment },
    files: { [CONFIG]: `${stringify(layers.reduce<Settings>(merged, {}))}\n`, ...files },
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

/** A runtime that a drop-in adds on runc's shim must treat cgroups as the kubelet does, so it starts from runc's options. */
function runtimesOf(inputs: Inputs, added: Settings): Settings {
  const options = {
    SystemdCgroup: true,
    BinaryName: inputs.installed.binary('runc'),
    Root: `${paths.containerdState}/runc`,
  };
  const others = valueAt(added, ['plugins', usesVersion3(inputs) ? CRI.runtime : CRI.whole, 'containerd', 'runtimes']);
  const onRunc = Object.keys(isRecord(others) ? others : {}).filter(
    (name) => valueAt(others, [name, 'runtime_type']) === RUNC_SHIM,
  );
  return Object.fromEntries(['runc', ...onRunc].map((name) => [name, { runtime_type: RUNC_SHIM, options }]));
}

function criSettings(inputs: Inputs, added: Settings): Settings {
  const { cluster, installed, host } = inputs;
  const isVersion3 = usesVersion3(inputs);
  const isAtLeast21 = atLeast(installed.versions.containerd, '2.1');
  const plugins = cluster.network === 'builtin' ? CNI_PLUGIN_LINKS : paths.cniPlugins;
  const binaries = isVersion3 && isAtLeast21 ? { bin_dirs: [plugins] } : { bin_dir: plugins };
  const runtime = {
    restrict_oom_score_adj: !host.canLowerOomScore,
    disable_apparmor: !host.hasAppArmorParser,
    cni: { ...binaries, conf_dir: cluster.network === 'builtin' ? paths.builtinCniConfig : paths.cniConfig },
    containerd: { runtimes: runtimesOf(inputs, added) },
  };
  // The transfer service, through which 2.1 pulls by default, takes a config_path of several folders for one name.
  const pulling = isAtLeast21 ? { use_local_image_pull: true } : undefined;
  const others = {
    'io.containerd.internal.v1.opt': { path: `${dataPlacesOf(inputs.config).containerd}/opt` },
    'io.containerd.nri.v1.nri': { disable: false, socket_path: NRI_SOCKET },
  };
  if (isVersion3) {
    const images = { pinned_images: { sandbox: installed.images.pause }, ...pulling };
    return {
      version: 3,
      plugins: { [CRI.runtime]: runtime, [CRI.images]: images, ...others },
    };
  }
  const cri = { ...runtime, sandbox_image: installed.images.pause };
  return { version: 2, plugins: { [CRI.whole]: cri, ...(pulling && { [CRI.images]: pulling }), ...others } };
}
