// Each value of a config, and where it came from.
import { isDeepStrictEqual } from 'node:util';
import { parseYaml } from '../../base/yaml.ts';
import { flagName } from '../../model/places.ts';
import { isFromCluster } from '../../runtime/config/from-cluster.ts';
import type { ReadConfig } from '../../runtime/config/in-force.ts';
import { TEXT_MAPS } from '../../runtime/config/load.ts';
import { changedSettings, type Setting, valueAt } from '../../runtime/config/settings.ts';

export const DEFAULT = 'default';

export interface Origin {
  /** The keys with dots between, and a flag in its usual spelling. */
  readonly name: string;
  readonly setting: Setting;
  /** "default", "ClusterConfig NAME" or "FILE:LINE". */
  readonly source: string;
  /** The other sources that give it, and lose. */
  readonly overrides: readonly string[];
}

/** An empty default is no value, and is left out. */
export function originsOf({ sources, config }: ReadConfig): Origin[] {
  const documents = sources.flatMap((source) =>
    parseYaml(source.text, source.name, { textMaps: TEXT_MAPS }).map((document) => ({
      ...document,
      source,
    })),
  );
  const spellings = new Map<string, Setting[]>();
  for (const setting of changedSettings({}, config)) {
    const name = setting.map((key, index) => (setting[index - 1] === 'extraArgs' ? flagName(key) : key)).join('.');
    spellings.set(name, [...(spellings.get(name) ?? []), setting]);
  }
  return [...spellings].flatMap(([name, settings]) => {
    const setting = settings.at(-1) ?? [];
    const places = settings.flatMap((each) =>
      documents
        .filter(({ value }) => (valueAt(value, each) ?? undefined) !== undefined)
        .map(({ source, locate }) => (isFromCluster(source) ? source.name : locate(each, 'key').replace(/:\d+$/, ''))),
    );
    const value = valueAt(config, setting);
    const isNothing = isDeepStrictEqual(value, {}) || (places.length === 0 && isDeepStrictEqual(value, []));
    return isNothing ? [] : [{ name, setting, source: places.at(-1) ?? DEFAULT, overrides: places.slice(0, -1) }];
  });
}
