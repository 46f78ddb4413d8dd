import { stringify } from 'yaml';
import { BadInput } from '../base/errors.ts';
import { inputName, readInput } from '../base/input.ts';
import { parseYaml } from '../base/yaml.ts';
import type { Versions } from '../model/config/components.ts';
import type { Config } from '../model/config/schema.ts';
import { paths } from '../model/paths.ts';
import { parseConfig } from '../runtime/config/load.ts';

type Tree = Readonly<Record<string, unknown>>;

/** Nodes share the host's disk and its connection table, so these must not act on either. */
export const SHARED_HOST_SETTINGS = {
  kubelet: {
    evictionHard: { 'memory.available': '100Mi', 'nodefs.available': '0%', 'imagefs.available': '0%' },
    imageGCHighThresholdPercent: 100,
    failSwapOn: false,
  },
  'kube-proxy': { conntrack: { maxPerCore: 0, min: 0 } },
} as const;

const LAB_CONFIG: Tree = {
  programs: {
    kubelet: { config: SHARED_HOST_SETTINGS.kubelet },
    'kube-proxy': { config: SHARED_HOST_SETTINGS['kube-proxy'] },
  },
};

/** The config that a user brings to `lab up`: as they wrote it, and checked. */
export interface GivenConfig {
  readonly written: Tree;
  readonly checked: Config;
}

export async function readGivenConfig(path: string | undefined): Promise<GivenConfig> {
  const name = inputName(path ?? '');
  const text = path === undefined ? '' : await readInput(path);
  const checked = await parseConfig(text, name);
  const [document] = parseYaml(text, name);
  for (const key of ['name', 'address'] as const) {
    if (checked.node[key] !== undefined) {
      throw new BadInput(`${document?.locate(['node', key], 'key')}: every node of a lab would get this ${key}`, {
        fix: 'Leave it out, or run init and join yourself on --blank nodes.',
      });
    }
  }
  return { written: (document?.value ?? {}) as Tree, checked };
}

export function configText(config: Tree): string {
  return stringify(config, { compat: 'yaml-1.1' });
}

/** The config files of every node, by path. The host fetches programs, so nodes learn only their versions. */
export function nodeConfigFiles(written: Tree, versions: Versions, isVm = false): Record<string, string> {
  const files: Record<string, string> = isVm ? {} : { [`${paths.configFolder}/lab.yaml`]: configText(LAB_CONFIG) };
  if (Object.keys(written).length > 0) {
    files[paths.config] = configText({ ...written, ...(written.components ? { components: { versions } } : {}) });
  }
  return files;
}
