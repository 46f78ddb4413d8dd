import { jsonText } from '../../base/data.ts';
import { nodeSettingsOf } from '../../model/config/node-settings.ts';
import { internalZone } from '../../model/names.ts';
import { paths } from '../../model/paths.ts';
import { flagName } from '../../model/places.ts';
import type { ProgramName } from '../../model/program.ts';
import type { LeafName } from '../pki/files.ts';
import { programKubeconfig } from '../pki/kubeconfig.ts';
import { compareVersions } from '../store/versions.ts';
import type { Inputs } from './inputs.ts';

export type Flags = Readonly<Record<string, string | number | boolean | undefined>>;

/** Flags that hold a list with commas. Holdfast's entries stay, unless the user's list has one of the same name. */
const JOINED = /^(enable-admission-plugins|feature-gates|controllers|requestheader-.*(names|headers|prefix))$/;
/** Flags that are repeated. The first issuer signs, and tokens that holdfast's key has signed must stay valid. */
const REPEATED = /^service-account-(key-file|issuer)$/;

/** Holdfast's flags and the user's. A list joins holdfast's own, and any other flag replaces it. */
export function flagsOf(own: Flags, extra: Readonly<Record<string, readonly string[]>>): string[] {
  const flags = new Map(Object.entries(own).map(([name, value]) => [name, value === undefined ? [] : [`${value}`]]));
  for (const [typed, values] of Object.entries(extra)) {
    const name = Object.hasOwn(own, flagName(typed)) ? flagName(typed) : typed.replace(/^--/, '');
    const ours = own[name];
    if (ours !== undefined && JOINED.test(name)) {
      flags.set(name, [joinLists(entriesOf([`${ours}`]), entriesOf(values))]);
    } else {
      flags.set(name, ours !== undefined && REPEATED.test(name) ? [...new Set([...values, `${ours}`])] : [...values]);
    }
  }
  return [...flags].flatMap(([name, values]) => values.map((value) => `--${name}=${value}`));
}

export function entriesOf(values: readonly string[]): string[] {
  return values.flatMap((value) => value.split(',').map((entry) => entry.trim())).filter((entry) => entry !== '');
}

/** "Gate=false" names Gate, and "-controller" names that controller. */
function joinLists(ours: readonly string[], theirs: readonly string[]): string {
  const nameOf = (entry: string): string => entry.replace(/^-|=.*/g, '');
  const named = new Set(theirs.map(nameOf));
  return [...ours.filter((entry) => !named.has(nameOf(entry))), ...theirs].join(',');
}

export function fileOf(program: ProgramName, name: string): string {
  return `${paths.programs}/${program}/${name}`;
}

export function atLeast(version: string, oldest: string): boolean {
  return compareVersions(version.replace(/-.*/, ''), oldest) >= 0;
}

/** It names the leaf's file, which Kubernetes' clients read again every five minutes and after a refusal. */
export function kubeconfigFor(leaf: LeafName, server: string): string {
  return jsonText(programKubeconfig(leaf, server));
}

/** Where a program serves its metrics. Not the node's address alone, since the probes come by loopback. */
export function metricsAddress({ node, config, cluster }: Inputs): string {
  return nodeSettingsOf(node.role, config, cluster).scraped ? '0.0.0.0' : '127.0.0.1';
}

/** Go holds only a literal address against a range in NO_PROXY, so these leave every name to the proxy. */
export const EVERY_ADDRESS: readonly string[] = ['0.0.0.0/0', '::/0'];

/** For the programs that fetch from outside. The cluster's own addresses never go through the proxy. */
export function proxyEnvironment(
  { config, cluster }: Pick<Inputs, 'config' | 'cluster'>,
  alsoDirect: readonly string[] = [],
): Record<string, string> {
  const { http, https = http, noProxy } = config.proxy;
  if (!https) {
    return {};
  }
  const direct = ['localhost', '127.0.0.0/8', '::1', '.svc', `.${cluster.dnsDomain}`, `.${internalZone(cluster)}`];
  return {
    ...(http ? { HTTP_PROXY: http } : {}),
    HTTPS_PROXY: https,
    NO_PROXY: [...direct, cluster.podRange, cluster.serviceRange, ...alsoDirect, ...noProxy].join(','),
  };
}

/** The default is under /usr, which some hosts mount read-only. */
export const VOLUME_PLUGINS: string = `${paths.state}/volume-plugins`;

/** The API server follows these two as they change, so they are written apart from its other files. */
export const AUTHORIZATION_FILE: string = fileOf('kube-apiserver', 'authorization.json');
export const ENCRYPTION_FILE: string = fileOf('kube-apiserver', 'encryption.json');
