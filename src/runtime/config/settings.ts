// Single settings of a config: which differ, and where they were typed.
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../base/data.ts';
import { someOf } from '../../base/text.ts';
import { isFromCluster } from './from-cluster.ts';
import type { ConfigSource } from './load.ts';

/** The keys that lead to one value, such as programs, etcd, extraArgs, data-dir. */
export type Setting = readonly string[];

/** The settings that one has and the other lacks or has otherwise. A list is one setting. */
export function changedSettings(before: unknown, after: unknown, parent: Setting = []): Setting[] {
  if (isDeepStrictEqual(before, after)) {
    return [];
  }
  const keys = [...new Set([before, after].flatMap((side) => (isRecord(side) ? Object.keys(side) : [])))];
  return keys.length === 0
    ? [parent]
    : keys.flatMap((key) => changedSettings(valueAt(before, [key]), valueAt(after, [key]), [...parent, key]));
}

export function valueAt(root: unknown, setting: Setting): unknown {
  return setting.reduce((value, key) => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined), root);
}

const MOST_SHOWN = 8;
const LONGEST_VALUE = 100;

/** Names each setting with the file and line that give it. Only a ClusterConfig's values are surely no secrets. */
export async function describeSettings(
  settings: readonly Setting[],
  sources: readonly ConfigSource[],
): Promise<string> {
  const { parseYaml } = await import('../../base/yaml.ts');
  const documents = sources.flatMap(({ text, name }) => parseYaml(text, name).map((each) => ({ ...each, name })));
  const shown = settings.map((setting) => {
    const document = documents.findLast(({ value }) => valueAt(value, setting) !== undefined);
    if (document && isFromCluster(document)) {
      const value = JSON.stringify(valueAt(document.value, setting)).slice(0, LONGEST_VALUE);
      return `${setting.join('.')}=${value} (${document.name})`;
    }
    return `${setting.join('.')} (${document?.locate(setting, 'key') ?? 'taken out'})`;
  });
  return someOf(shown, MOST_SHOWN);
}
