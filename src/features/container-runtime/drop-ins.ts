// Holdfast merges containerd's drop-ins itself. Through "imports", containerd 1 would let one replace a plugin's whole
// section, with the pause image and the CNI folders in it, and containerd 2.0 would ignore one with the older names.

import { createHash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../base/data.ts';
import { merged } from '../../base/merge.ts';
import type { Config } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';
import { changedSettings, type Setting, valueAt } from '../../runtime/config/settings.ts';
import { parseToml, readHostFile } from '../registries/host-files.ts';

export const DROP_IN_FOLDER = '/etc/containerd/conf.d';
/** The digests of those that containerd would not run with, one a line. A reboot gives each another try. */
export const REFUSED_DROP_INS: string = `${paths.run}/refused-drop-ins`;

export const CRI = {
  whole: 'io.containerd.grpc.v1.cri',
  runtime: 'io.containerd.cri.v1.runtime',
  images: 'io.containerd.cri.v1.images',
} as const;

type Settings = Readonly<Record<string, unknown>>;

export interface DropIn {
  readonly path: string;
  readonly digest: string;
  readonly settings: Settings;
  /** Why all of it is left out. */
  readonly fault?: string | undefined;
}

/** What holdfast and the running pods depend on. Installers often copy all of a stock config into their drop-in. */
const RESERVED = new RegExp(
  [
    '^(version|imports|root|state|temp|grpc|ttrpc|disabled_plugins)( |$)',
    ' (snapshotter|sandbox_image|pinned_images sandbox|use_local_image_pull|socket_path|cni (conf_dir|bin_dirs?))$',
    ' runtimes runc options (Root|SystemdCgroup)$',
    // containerd serves no CRI with the last two beside a config_path.
    ' registry (config_path$|mirrors |configs \\S+ tls )',
  ].join('|'),
);
const OF_IMAGES =
  /^(registry|image_\w+|max_concurrent_downloads|stats_collect_period|sandbox_image|containerd (snapshotter|disable_snapshot_annotations|discard_unpacked_layers))( |$)/;
const OF_SERVER = /^(disable_tcp_service|stream_\w+|enable_tls_streaming|x509_key_pair_streaming)( |$)/;

/** None if the config gives containerd `imports`, with which the operator says what it reads. */
export function listDropIns({ programs }: Config): string[] {
  if (programs.containerd.config.imports !== undefined) {
    return [];
  }
  try {
    const names = readdirSync(DROP_IN_FOLDER).filter((name) => /^[^.].*\.toml$/.test(name));
    return names.sort().map((name) => `${DROP_IN_FOLDER}/${name}`);
  } catch {
    // Most hosts have no such folder.
    return [];
  }
}

export function readDropIns(config: Config): DropIn[] {
  return listDropIns(config).map((path) => {
    const content = readHostFile(path);
    if (content.fault !== undefined) {
      return { path, digest: '', settings: {}, fault: content.fault };
    }
    const digest = createHash('sha256').update(content.text).digest('hex');
    const refused = readHostFile(REFUSED_DROP_INS);
    return refused.fault === undefined && refused.text.includes(digest)
      ? { path, digest, settings: {}, fault: 'keeps containerd from running; "holdfast logs containerd" says why' }
      : { path, digest, ...parseToml(content.text) };
  });
}

/** Where a setting belongs in a config of version 3, which has the CRI plugin in three parts. */
function inVersion3(setting: Setting): Setting {
  const [top, plugin, ...keys] = setting;
  const name = keys.join(' ');
  if (top !== 'plugins' || plugin !== CRI.whole || keys.length === 0 || OF_SERVER.test(name)) {
    return setting;
  }
  if (name === 'sandbox_image') {
    return [top, CRI.images, 'pinned_images', 'sandbox'];
  }
  return OF_IMAGES.test(name)
    ? [top, CRI.images, ...keys.slice(keys[0] === 'containerd' ? 1 : 0)]
    : [top, CRI.runtime, ...keys];
}

export interface Entry {
  readonly setting: Setting;
  readonly value: unknown;
  /** A drop-in may not set it, or this containerd would not know it. */
  readonly isLeftOut: boolean;
}

/** A drop-in's values, each at its place in a config of the given version. containerd takes "" for not set. */
export function entriesOf({ settings }: Pick<DropIn, 'settings'>, isVersion3: boolean): Entry[] {
  return changedSettings({}, settings)
    .map((typed) => ({ setting: isVersion3 ? inVersion3(typed) : typed, value: valueAt(settings, typed) }))
    .filter(({ value }) => value !== '' && !(isRecord(value) && Object.keys(value).length === 0))
    .map(({ setting, value }) => {
      const [top, plugin = ''] = setting;
      const isTooNew = !isVersion3 && (plugin === CRI.runtime || plugin === CRI.images);
      // A name of version 1, such as "cri", stops containerd.
      const isUnknown = top === 'plugins' && (isTooNew || plugin.split('.').length < 4);
      return { setting, value, isLeftOut: isUnknown || RESERVED.test(setting.join(' ')) };
    });
}

/** A config that has only this value. */
export function settingAt(setting: Setting, value: unknown): Settings {
  return setting.reduceRight((inner, key) => ({ [key]: inner }), value) as Settings;
}

/** What the drop-ins add to containerd's config. A later one wins, value by value. */
export function mergeDropIns(dropIns: readonly Pick<DropIn, 'settings'>[], isVersion3: boolean): Settings {
  return dropIns
    .flatMap((dropIn) => entriesOf(dropIn, isVersion3))
    .filter(({ isLeftOut }) => !isLeftOut)
    .map(({ setting, value }) => settingAt(setting, value))
    .reduce(merged, {});
}

/** One sentence for each drop-in that is not wholly in force, given containerd's config as it stands. */
export function describeLeftOut(dropIns: readonly DropIn[], config: Settings): string[] {
  const standsAnyway = ({ setting, value }: Entry): boolean => {
    const present = valueAt(config, setting);
    return (
      setting[0] === 'version' ||
      isDeepStrictEqual(value, present ?? []) ||
      (typeof present === 'string' && present.split(':').includes(String(value)))
    );
  };
  return dropIns.flatMap((dropIn) => {
    if (dropIn.fault) {
      return [`${dropIn.path} is left out, since it ${dropIn.fault}`];
    }
    const unused = entriesOf(dropIn, config.version === 3).filter((entry) => entry.isLeftOut && !standsAnyway(entry));
    const names = unused.map(({ setting }) => setting.join('.'));
    return names.length > 0 ? [`${dropIn.path} is in force without ${names.slice(0, 5).join(', ')}`] : [];
  });
}
