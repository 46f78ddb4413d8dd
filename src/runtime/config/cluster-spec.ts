// Which of a config's settings a ClusterConfig may hold, and which of those a worker gets to see.
import { isRecord } from '../../base/data.ts';
import { COMPONENT_NAMES } from '../../model/config/components.ts';
import { configSchema } from '../../model/config/schema.ts';
import { SERVER_POOL } from '../../model/resources.ts';
import { whyNotHonoured } from './safe-change.ts';
import { changedSettings, type Setting, valueAt } from './settings.ts';

/** The name of the ClusterConfig for all nodes. Any other has the name of its pool. */
export const WHOLE_CLUSTER = 'cluster';

export type ClusterSpec = Readonly<Record<string, unknown>>;

/** Only the config that init is given can set these. */
export const FIXED_AT_INIT: readonly string[] = ['clusterName', 'serviceRange', 'dnsDomain', 'network', 'tunnelPort'];

const FOR_SERVERS: readonly Setting[] = `
  allowKubeadmJoin api backup certificates charts dns loadBalancer networkPolicy podMetrics removeDeadWorkersAfter
  oidc scheduleOnServers ingress
  programs.etcd programs.kube-apiserver programs.kube-controller-manager programs.kube-scheduler`
  .trim()
  .split(/\s+/)
  .map((path) => path.split('.'));

export function isForServers(setting: Setting): boolean {
  return FOR_SERVERS.some((start) => start.every((key, index) => key === setting[index]));
}

/** Leaves out the sections that this empties too, so that a change for servers is no change for workers. */
export function withoutServerSettings(spec: ClusterSpec, parent: Setting = []): ClusterSpec {
  const kept = Object.entries(spec).flatMap(([key, value]): [string, unknown][] => {
    if (isForServers([...parent, key])) {
      return [];
    }
    const rest = isRecord(value) && parent.length === 0 ? withoutServerSettings(value, [key]) : value;
    return isRecord(rest) && Object.keys(rest).length === 0 ? [] : [[key, rest]];
  });
  return Object.fromEntries(kept);
}

const LOGIN = /:\/\/[^/\s"]*@|^"[^/\s:@"]+:[^/\s@"]+@(?!sha\d+:)/;
const SECRET_NAME =
  /(password|passwd|secret|token|credentials?|(access|api|private)[-_]?key|[.-]key|hmacEncoded|\.users|authorization|^auth)$/i;
/** etcd's flag of this name chooses a kind of token. */
const NOT_A_SECRET = /^(--)?auth-token$/;

export function holdsSecret(setting: Setting, value: unknown): boolean {
  const key = setting.at(-1) ?? '';
  const items = [value].flat();
  const isNamed =
    SECRET_NAME.test(key) && !NOT_A_SECRET.test(key) && ['programs', 'ingress'].includes(setting[0] ?? '');
  return (
    [...setting, ...items].some((item) => LOGIN.test(JSON.stringify(item))) ||
    JSON.stringify(value).includes('PRIVATE KEY-----') ||
    (isNamed && items.some((item) => !isRecord(item) && !/^(\/.*|true|false|)$/.test(String(item))))
  );
}

export function whyMisplaced(name: string, setting: Setting): string | undefined {
  const [section = '', key = '', part] = setting;
  if (FIXED_AT_INIT.includes(section)) {
    return 'is fixed at init; take it out';
  }
  if (section === 'node' && (key === 'name' || key === 'address')) {
    return "is one host's own; put it in that host's /etc/holdfast/config.yaml";
  }
  if (section === 'components' && key === 'versions' && COMPONENT_NAMES.some((each) => each === part)) {
    return 'would change no node that runs; use "holdfast upgrade"';
  }
  if (name === SERVER_POOL && ['kubeProxy.enabled', 'metrics.controlPlane'].includes(setting.join('.'))) {
    return `is for workers too; put it in the ClusterConfig "${WHOLE_CLUSTER}"`;
  }
  const isForAll = section === 'podRange' && name !== WHOLE_CLUSTER;
  if (isForAll || (isForServers(setting) && name !== WHOLE_CLUSTER && name !== SERVER_POOL)) {
    const why = isForAll ? 'is the same on every node' : `is for servers, and the pool ${name} has none`;
    return `${why}; put it in the ClusterConfig "${WHOLE_CLUSTER}"`;
  }
  return undefined;
}

export interface Unfit {
  readonly setting: Setting;
  /** Follows the setting's name in a sentence, and never quotes its value. */
  readonly problem: string;
}

/** What a host's file may hold, and the ClusterConfig of this name may not. The spec must be a valid config. */
export function findUnfit(name: string, spec: ClusterSpec): Unfit[] {
  const config = configSchema.parse(spec);
  return changedSettings({}, spec).flatMap((setting): Unfit[] => {
    if (holdsSecret(setting, valueAt(spec, setting))) {
      // A key may be a URL with the login in it.
      const shown = setting.filter((key) => !key.includes('@'));
      const problem =
        "holds a secret, which a ClusterConfig never stores; name a file that has it, or set it in the hosts' own /etc/holdfast/config.d";
      return [{ setting: shown, problem }];
    }
    const unhonoured = whyNotHonoured(setting, config);
    const problem = whyMisplaced(name, setting) ?? (unhonoured && `cannot be honoured: ${unhonoured}`);
    return problem ? [{ setting, problem }] : [];
  });
}

/** What to ask before a ClusterConfig is replaced by one that lacks some of its keys. */
export function questionOfDropping(name: string, keys: readonly string[]): string {
  return `The ClusterConfig ${name} has keys that this file leaves out: ${keys.join(', ')}. Drop them?`;
}
