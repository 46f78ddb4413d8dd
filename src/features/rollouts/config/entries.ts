import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { BadInput } from '../../../base/errors.ts';
import { paths } from '../../../model/paths.ts';
import { modeBits } from '../resources/fields.ts';
import type { ConfigSpec } from '../resources/machine-config.ts';
import type { HostSpec } from './render.ts';
import { valuesOf } from './settings.ts';

export const SYSCTL_FILE = '/etc/sysctl.d/99-zz-holdfast-machine-config.conf';
export const MODULES_FILE = '/etc/modules-load.d/holdfast-machine-config.conf';

interface Owned {
  readonly mode: number;
  /** A name, or a number as text. */
  readonly user: string;
  readonly group: string;
}

interface Yielding {
  /** Written only where there is nothing. */
  readonly yields?: true;
}

/** One thing that a config puts on a host's disk. */
export type Entry =
  | ({ readonly type: 'file'; readonly bytes: Buffer } & Owned & Yielding)
  | ({ readonly type: 'directory' } & Owned)
  | ({ readonly type: 'link'; readonly target: string } & Yielding)
  /** A marked block in a user's authorized_keys, which leaves the user's other keys alone. */
  | { readonly type: 'keys'; readonly user: string; readonly keys: readonly string[] };

/** Keyed by path. A user's keys are under "~user/.ssh/authorized_keys", since only the host knows the home. */
export type Entries = ReadonlyMap<string, Entry>;

type Ownership = Partial<Record<'mode' | 'user' | 'group', string | number | undefined>>;

function owned({ mode, user = 'root', group = 'root' }: Ownership, defaultMode: number): Owned {
  return { mode: modeBits(mode ?? defaultMode), user: String(user), group: String(group) };
}

function yielding({ overwrite }: { overwrite?: boolean | undefined }): Yielding {
  return overwrite === false ? { yields: true } : {};
}

function textFile(text: string): Entry {
  return { type: 'file', bytes: Buffer.from(text), ...owned({}, 0o644) };
}

function listFile(lines: readonly string[]): Entry {
  return textFile(['# Written by holdfast from MachineConfigs.', ...lines, ''].join('\n'));
}

/** Everything on disk that a config stands for. Refuses two things that need the same place. */
export function entriesOf(host: ConfigSpec): Entries {
  const entries = new Map<string, Entry>();
  const add = (path: string, entry: Entry): void => {
    if (entries.has(path)) {
      throw new BadInput(`${path} is given twice: by its path, and by a unit, sysctl or kernel module`);
    }
    entries.set(path, entry);
  };
  for (const directory of host.directories ?? []) {
    add(directory.path, { type: 'directory', ...owned(directory, 0o755) });
  }
  for (const file of host.files ?? []) {
    const bytes = file.base64 === undefined ? Buffer.from(file.contents ?? '') : Buffer.from(file.base64, 'base64');
    add(file.path, { type: 'file', bytes, ...owned(file, 0o644), ...yielding(file) });
  }
  for (const link of host.links ?? []) {
    add(link.path, { type: 'link', target: link.target, ...yielding(link) });
  }
  for (const { name, contents, mask, dropins = [] } of host.units ?? []) {
    if (mask) {
      add(`${paths.units}/${name}`, { type: 'link', target: '/dev/null' });
    } else if (contents) {
      add(`${paths.units}/${name}`, textFile(contents));
    }
    for (const dropin of dropins) {
      add(`${paths.units}/${name}.d/${dropin.name}`, textFile(dropin.contents));
    }
  }
  const sysctls = Object.entries(host.sysctls ?? {}).map(([key, value]) => `${key} = ${value}`);
  if (sysctls.length > 0) {
    add(SYSCTL_FILE, listFile(sysctls.sort()));
  }
  if (host.kernelModules?.length) {
    add(MODULES_FILE, listFile(host.kernelModules));
  }
  for (const { user, keys } of host.sshKeys ?? []) {
    if (keys.length > 0) {
      add(`~${user}/.ssh/authorized_keys`, { type: 'keys', user, keys });
    }
  }
  refuseNesting(entries);
  return entries;
}

function refuseNesting(entries: Entries): void {
  for (const path of entries.keys()) {
    for (let above = dirname(path); above.length > 1; above = dirname(above)) {
      const type = entries.get(above)?.type ?? 'directory';
      if (type !== 'directory') {
        throw new BadInput(`${path} cannot be written, because a config makes ${above} a ${type}`);
      }
    }
  }
}

/** The keys whose values differ, sorted, which puts a folder before what is in it. */
export function changedKeys<T>(before: ReadonlyMap<string, T>, after: ReadonlyMap<string, T>): string[] {
  const keys = new Set([...before.keys(), ...after.keys()]);
  return [...keys].filter((key) => !isDeepStrictEqual(before.get(key), after.get(key))).sort();
}

/** The units that a config enables or disables. */
export function enablementOf(host: ConfigSpec): Map<string, boolean> {
  return new Map(
    (host.units ?? []).flatMap(({ name, enabled, mask }) => (enabled === undefined || mask ? [] : [[name, enabled]])),
  );
}

export function sysctlsOf(host: ConfigSpec): Map<string, string> {
  return new Map(Object.entries(host.sysctls ?? {}).map(([key, value]) => [key, String(value)]));
}

/** All that a config sets on a host, each thing under a name that gives none of its content away. */
export function settingsOf(host: HostSpec): Map<string, unknown> {
  const named = <T>(kind: string, values: Iterable<readonly [string, T]>): [string, T][] =>
    [...values].map(([key, value]) => [`${kind} ${key}`, value]);
  const modules = (host.kernelModules ?? []).map((module) => [module, true] as const);
  const kernelArguments = (host.kernelArguments ?? []).map((word) => [word.replace(/=.*/, ''), word] as const);
  return new Map<string, unknown>([
    ...[...entriesOf(host)].filter(([path]) => path !== SYSCTL_FILE && path !== MODULES_FILE),
    ...named('unit', enablementOf(host)),
    ...named('sysctl', sysctlsOf(host)),
    ...named('module', modules),
    ...named('kernel argument', kernelArguments),
    ...named('setting', valuesOf(host.settings)),
  ]);
}

export function subjectsOf(host: HostSpec): string[] {
  return [...settingsOf(host).keys()];
}

/** The unit whose file or drop-in this is. */
export function unitAt(path: string): string | undefined {
  return /^\/etc\/systemd\/system\/([^/]+?\.[a-z]{4,9})(\.d(\/[^/]+)?)?$/.exec(path)?.[1];
}
