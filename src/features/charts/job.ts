// From a chart, its config and what they refer to, all that one run of Helm needs.
import { createHash } from 'node:crypto';
import { parse } from 'yaml';
import type { ConfigMap, Secret } from '../../base/clients/kubernetes-types.ts';
import { isRecord, jsonIn } from '../../base/data.ts';
import { BadInput } from '../../base/errors.ts';
import type { HelmObject } from '../manifests/charts.ts';
import { type ChartSource, type ChartSpec, readChartSpec, readConfigSpec, sourceOf } from './spec.ts';

export interface Job {
  readonly release: string;
  readonly namespace: string;
  readonly spec: ChartSpec;
  readonly source: ChartSource;
  /** A later one wins. Helm's errors name these files. */
  readonly values: readonly { readonly file: string; readonly text: string }[];
  /** The keys of `authSecret`. */
  readonly login: Readonly<Record<string, string>>;
  /** Each registry's "user:password" in base64. */
  readonly registries: Readonly<Record<string, string>>;
  readonly authorities: string;
  /** Changes just when Helm must run again. */
  readonly digest: string;
}

/** Finds an object in the chart's namespace. */
export type Lookup = (plural: 'secrets' | 'configmaps', name: string) => Promise<Secret | ConfigMap | undefined>;

const decoded = (text: string): string => Buffer.from(text, 'base64').toString();
const encoded = (text: string): string => Buffer.from(text).toString('base64');

export async function jobOf(chart: HelmObject, config: HelmObject | undefined, lookup: Lookup): Promise<Job> {
  const own = readChartSpec(chart.spec);
  const over = readConfigSpec(config?.spec);
  const spec = { ...own, failurePolicy: over.failurePolicy ?? own.failurePolicy };
  const source = sourceOf(spec);
  const values: Job['values'][number][] = [];
  const followed: unknown[] = [];
  for (const [kind, layer] of Object.entries({ HelmChart: own, HelmChartConfig: over })) {
    const add = (field: string, text: string | undefined): unknown =>
      text && values.push({ file: `${values.length}-${kind}-${field}.yaml`, text });
    add('valuesContent', layer.valuesContent);
    add('values', JSON.stringify(layer.values));
    for (const { name, keys, ignoreUpdates } of layer.valuesSecrets.filter((each) => each.keys.length > 0)) {
      const secret = await lookup('secrets', name);
      for (const key of keys) {
        const content = secret?.data?.[key];
        if (content === undefined && !ignoreUpdates) {
          throw new BadInput(
            `${kind}: spec.valuesSecrets: the Secret ${name} ${secret ? `has no key ${key}` : 'does not exist'}`,
          );
        }
        add('valuesSecrets', content && decoded(content));
        // With the uid in it, the digest lets nobody guess at a Secret that they may not read.
        followed.push(ignoreUpdates ? [] : [secret?.metadata.uid, content]);
      }
    }
  }
  const referred = async (
    field: 'authSecret' | 'dockerRegistrySecret' | 'repoCAConfigMap',
  ): Promise<Record<string, string>> => {
    const name = spec[field]?.name;
    const isSecret = field !== 'repoCAConfigMap';
    const found: Partial<Secret | ConfigMap> | undefined =
      name === undefined ? {} : await lookup(isSecret ? 'secrets' : 'configmaps', name);
    if (!found) {
      throw new BadInput(`spec.${field}: the ${isSecret ? 'Secret' : 'ConfigMap'} ${name} does not exist`);
    }
    return Object.fromEntries(
      Object.entries(found.data ?? {}).map(([key, text]) => [key, isSecret ? decoded(text) : text]),
    );
  };
  const login = await referred('authSecret');
  if (spec.authSecret && login.password === undefined && login['tls.key'] === undefined) {
    throw new BadInput('spec.authSecret: the Secret needs username and password, or tls.crt and tls.key');
  }
  const registries = registryLogins((await referred('dockerRegistrySecret'))['.dockerconfigjson']);
  if (source.kind === 'oci' && login.password !== undefined) {
    registries[new URL(source.url).host] = encoded(`${login.username}:${login.password}`);
  }
  const authorities = [spec.repoCA ?? '', ...Object.values(await referred('repoCAConfigMap'))].join('\n');
  // Not the checked specs, whose defaults a later release may add to.
  const digest = createHash('sha256')
    .update(JSON.stringify([chart.spec, config?.spec ?? {}, followed]))
    .digest('hex');
  const namespace = spec.targetNamespace ?? chart.metadata.namespace ?? '';
  return { release: chart.metadata.name, namespace, spec, source, values, login, registries, authorities, digest };
}

/** Only the logins: the rest of such a file names programs to run. */
function registryLogins(text = '{}'): Record<string, string> {
  const file = jsonIn(text);
  if (!isRecord(file)) {
    throw new BadInput('spec.dockerRegistrySecret: its .dockerconfigjson is not JSON');
  }
  return Object.fromEntries(
    Object.entries(isRecord(file.auths) ? file.auths : {}).flatMap(([host, entry]) =>
      isRecord(entry) ? [[host, String(entry.auth || encoded(`${entry.username}:${entry.password}`))]] : [],
    ),
  );
}

/** Helm parses each key itself, and reads each text from a file, so that it shows in no process list. */
export function setArguments(set: ChartSpec['set']): { args: string[]; files: Record<string, string> } {
  const files: Record<string, string> = {};
  const fileOf = (text: string): string => {
    const name = `set-${Object.keys(files).length}`;
    files[name] = text.replace(/\\(.)/gs, '$1');
    return name;
  };
  const args = Object.keys(set)
    .sort()
    .map((key) => {
      const given = set[key];
      if (typeof given !== 'string' || /^(true|false|null)$/i.test(given)) {
        return `--set=${key}=${given}`;
      }
      const list = /^\{(.*)\}$/s.exec(given)?.[1];
      return `--set-file=${key}=${list === undefined ? fileOf(given) : `{${list.split(/(?<!\\),/).map(fileOf)}}`}`;
    });
  return { args, files };
}

/** The API server quotes what it refuses, and Helm passes that on. */
export function withoutSecrets(message: string, { values, spec, source, login, registries }: Job): string {
  const leaves = (value: unknown, isSecret: boolean): string[] => {
    if (typeof value === 'object' && value !== null) {
      return Object.entries(value).flatMap(([key, each]) =>
        leaves(each, isSecret || /pass|secret|token|key/i.test(key)),
      );
    }
    return isSecret && typeof value !== 'boolean' ? String(value ?? '').split('\n') : [];
  };
  const inValues = values.flatMap(({ file, text }) => {
    const isSecret = file.includes('Secrets');
    try {
      return leaves(parse(text, { uniqueKeys: false, logLevel: 'error' }), isSecret);
    } catch {
      return isSecret ? text.split(/[\s"']+/) : [];
    }
  });
  const url = source.kind === 'content' ? undefined : new URL(source.url);
  const logins = Object.values(registries).flatMap((each) => [each, decoded(each).replace(/^.*?:/, '')]);
  // A token may stand alone, in the place of the user's name.
  const inUrl = [url?.password || url?.username, url?.search];
  const secrets = [...inValues, ...leaves(spec.set, false), ...logins, login.password, ...inUrl];
  return secrets
    .flatMap((secret = '') => (secret.length < 4 ? [] : [secret, encoded(secret), JSON.stringify(secret).slice(1, -1)]))
    .sort((one, other) => other.length - one.length)
    .reduce((text, secret) => text.replaceAll(secret, '[hidden]'), message);
}
