import { isRecord } from '../../base/data.ts';
import { addLabels, addTaint, OWN_DNS, OWN_ETCD, OWN_PKI, OWN_RUNTIME } from './common.ts';
import type { Conversion } from './conversion.ts';
import type { Field } from './field.ts';
import known from './known.json' with { type: 'json' };
import type { Handler } from './rules.ts';

export type Program = keyof typeof known.flags;

export function flagsOf(program: Program): string[] {
  return known.flags[program].split(' ');
}

export function noSuchFlag(program: Program, flag: string): string {
  return `${program} ${program === 'etcd' ? '3.5' : known.version} has no flag ${flag}; it was removed, or is misspelt`;
}

const WIRED = 'holdfast sets it, to connect the programs to each other';

/** Flags whose other values would cut a program off from the rest. Each pattern sees "program flag". */
const OWNED: readonly (readonly [RegExp, string])[] = [
  [/ (container-runtime-endpoint|image-service-endpoint|pod-infra-container-image|cgroup-driver)$/, OWN_RUNTIME],
  [
    / (tls-cert-file|tls-private-key-file|client-ca-file|cert-dir|root-ca-file|rotate-(server-)?certificates)$/,
    OWN_PKI,
  ],
  [/ (kubelet-client-\w+|kubelet-certificate-authority|proxy-client-.*|requestheader-.*)$/, OWN_PKI],
  [/ (service-account-(signing-|private-)?key-file|cluster-signing-.*-file|encryption-provider-config)$/, OWN_PKI],
  [/^kube-apiserver etcd-(servers.*|cafile|certfile|keyfile|prefix)$/, OWN_ETCD],
  [
    /^etcd (name|data-dir|initial-(cl|ad).*|listen-.*|advertise-.*|.*(cert|key|ca)-file|.*cert-auth|config-file)$/,
    OWN_ETCD,
  ],
  [/^kubelet cluster-dns$/, OWN_DNS],
  [/ (config|master|.*kubeconfig|secure-port|allocate-node-cidrs|node-cidr-mask-size.*)$/, WIRED],
  [/^kube-apiserver (bind-address|enable-bootstrap-token-auth|authorization-(mode|config))$/, WIRED],
  [/^kubelet (root-dir|port|healthz-port|healthz-bind-address|register-node|volume-plugin-dir)$/, WIRED],
];

/** Flags that have a setting of their own in holdfast's config. */
const SETTINGS: Readonly<Record<string, readonly string[]>> = {
  'node-ip': ['node', 'address'],
  'advertise-address': ['node', 'address'],
  'hostname-override': ['node', 'name'],
  'cluster-cidr': ['podRange'],
  'service-cluster-ip-range': ['serviceRange'],
  'cluster-domain': ['dnsDomain'],
};

/** Given a config file, kube-proxy ignores its flags. */
const PROXY_FIELDS: Readonly<Record<string, string>> = {
  'proxy-mode': 'mode',
  'metrics-bind-address': 'metricsBindAddress',
  'nodeport-addresses': 'nodePortAddresses',
  'masquerade-all': 'iptables.masqueradeAll',
  'ipvs-scheduler': 'ipvs.scheduler',
  'ipvs-strict-arp': 'ipvs.strictARP',
  'conntrack-max-per-core': 'conntrack.maxPerCore',
  'conntrack-min': 'conntrack.min',
};

function addProxyFlag(field: Field, conversion: Conversion, name: string, value: string): void {
  const path = PROXY_FIELDS[name]?.split('.');
  if (!path) {
    conversion.leave(field, 'kube-proxy ignores flags when it has a config file; use programs.kube-proxy.config');
    return;
  }
  const typed: unknown = /^(true|false|0|[1-9]\d*)$/.test(value) ? JSON.parse(value) : value;
  conversion.set(
    field,
    ['programs', 'kube-proxy', 'config', ...path],
    name === 'nodeport-addresses' ? value.split(',') : typed,
  );
}

export function isFeatureGate(name: string): boolean {
  return known.featureGates.split(' ').includes(name.replace(/^kube:/, ''));
}

export function noSuchGate(name: string): string {
  return `Kubernetes ${known.version} has no feature gate ${name} to switch; it was removed, or is always on`;
}

/** A name that a program no longer knows stops it from starting, so those are taken out of a list. */
function withoutRemovedNames(field: Field, conversion: Conversion, flag: string, value: string): string {
  const kept = value.split(',').flatMap((entry) => {
    const name = entry.split('=')[0]?.trim() ?? '';
    if (flag === 'feature-gates' ? isFeatureGate(name) : known.admissionPlugins.split(' ').includes(name)) {
      return [entry.trim()];
    }
    const noPlugin = `Kubernetes ${known.version} has no admission plugin ${name}; it was removed, or is misspelt`;
    conversion.leave(field, flag === 'feature-gates' ? noSuchGate(name) : noPlugin);
    return [];
  });
  // On a node of release 0.1, the flag replaces holdfast's own, which keeps each kubelet to its own Node.
  return [...new Set(flag === 'enable-admission-plugins' ? ['NodeRestriction', ...kept] : kept)].join(',');
}

export const NOT_PROBED = 'holdfast probes the program on 127.0.0.1, at its usual port';

export function isProbed(address: string): boolean {
  return /^(0\.0\.0\.0|127\.0\.0\.1)(:10249)?$/.test(address);
}

function refusalOf(program: Program, name: string, value: string): string | undefined {
  if (!flagsOf(program).includes(name)) {
    return noSuchFlag(program, `--${name}`);
  }
  if (name === 'cloud-provider' && value !== 'external') {
    return 'Kubernetes has removed its built-in cloud providers; use "external" and a cloud controller manager';
  }
  if (/bind-address$/.test(name) && !isProbed(value)) {
    return NOT_PROBED;
  }
  return OWNED.find(([pattern]) => pattern.test(`${program} ${name}`))?.[1];
}

/** Carries one flag over, unless Kubernetes has removed it or holdfast must set it itself. */
export function addFlag(field: Field, conversion: Conversion, program: Program, flag: string, value: string): void {
  const given = flag.trim().replace(/^-+/, '').replaceAll('_', '-');
  const name = given === 'admission-control' ? 'enable-admission-plugins' : given;
  const refusal = refusalOf(program, name, value);
  if (program === 'kube-apiserver' && name === 'authorization-mode' && value === 'Node,RBAC') {
    conversion.carried(field, 'holdfast does the same');
  } else if (refusal) {
    conversion.leave(field, refusal);
  } else if (SETTINGS[name]) {
    for (const part of value.split(',')) {
      conversion.set(field, SETTINGS[name], part.toLowerCase());
    }
  } else if (name === 'node-labels') {
    addLabels(field, conversion, value);
  } else if (name === 'register-with-taints') {
    for (const taint of value.split(',')) {
      addTaint(field, conversion, taint);
    }
  } else if (program === 'kube-proxy' && name !== 'v') {
    addProxyFlag(field, conversion, name, value);
  } else {
    passOn(field, conversion, program, name, value);
  }
}

function passOn(field: Field, conversion: Conversion, program: Program, name: string, given: string): void {
  const isList = /^(feature-gates|(en|dis)able-admission-plugins)$/.test(name);
  const value = isList ? withoutRemovedNames(field, conversion, name, given) : given;
  if (isList && value === '') {
    return;
  }
  const path = ['programs', program, 'extraArgs', name];
  const repeated = conversion.valueAt(path) !== undefined;
  const stored = repeated ? conversion.add(field, path, value) : conversion.set(field, path, value);
  if (stored && value.startsWith('/') && /-(file|config)$/.test(name) && !name.startsWith('log')) {
    conversion.note(field, `${value} must be on the host before ${program} starts`);
  }
}

/** Reads a map, a list of name and value, or a list of "name=value". */
function readPairs(field: Field): { field: Field; name: string; value: string }[] {
  if (isRecord(field.value)) {
    return field.children().map((child) => ({ field: child, name: child.key, value: child.text() }));
  }
  return field.items().flatMap((item) => {
    if (!isRecord(item.value)) {
      const [name = '', ...value] = item.text().split('=');
      return [{ field: item, name, value: value.length > 0 ? value.join('=') : 'true' }];
    }
    if (item.get('name').isEmpty) {
      return readPairs(item);
    }
    const stray = item.children().find(({ key }) => !['name', 'value', 'valueFrom'].includes(key));
    if (stray) {
      throw stray.mistake('does not belong in an item of "name" and "value"', 'Check its indent.');
    }
    return [{ field: item, name: item.get('name').text(), value: item.get('value').text() }];
  });
}

export function flagsFor(program: Program): Handler {
  return (list, conversion) => {
    for (const { field, name, value } of readPairs(list)) {
      addFlag(field, conversion, program, name, value);
    }
  };
}

export function environmentFor(program: Program): Handler {
  return (list, conversion) => {
    for (const { field, name, value } of readPairs(list)) {
      // etcd reads each of its flags from a variable too, and refuses to start if it is given both.
      if (program === 'etcd' && name.startsWith('ETCD_')) {
        addFlag(field, conversion, program, name.slice('ETCD_'.length).toLowerCase(), value);
      } else if (field.get('valueFrom').isEmpty) {
        conversion.set(field, ['programs', program, 'environment', name], value);
      } else {
        conversion.leave(field, 'the program is not in a pod, so there is nothing to take the value from');
      }
    }
  };
}
