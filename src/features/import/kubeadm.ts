import { ports } from '../../model/ports.ts';
import * as common from './common.ts';
import { kubeletRules, proxyRules } from './component-configs.ts';
import { type Conversion, PLACEHOLDER_REASON } from './conversion.ts';
import { type Field, isPlaceholder } from './field.ts';
import { environmentFor, flagsFor, type Program } from './flags.ts';
import {
  applyRules,
  each,
  fixedAt,
  type Handler,
  header,
  placesOf,
  type Rules,
  to,
  under,
  unknownReason,
} from './rules.ts';

const OWN_RUN = "it steers kubeadm's own run";

/** kubeadm's names for the checks that holdfast makes too. */
const CHECKS: readonly (readonly [RegExp, string])[] = [
  [/^swap$/, 'swap'],
  [/^mem$/, 'memory'],
  [/^firewalld$/, 'firewall'],
  [/^systemverification$/, 'kernel'],
  [/^all$/, 'all'],
];

const waivers: Handler = (field, conversion) =>
  common.eachValue(field, (text, item) => {
    const name = CHECKS.find(([pattern]) => pattern.test(text.toLowerCase()))?.[1];
    if (name) {
      conversion.add(item, ['preflight', 'ignore'], name);
    } else {
      conversion.leave(item, 'holdfast has no check of that name');
    }
  });

const registration: Rules = under('nodeRegistration', {
  name: common.nodeName,
  criSocket: common.OWN_RUNTIME,
  taints: common.taints,
  kubeletExtraArgs: flagsFor('kubelet'),
  ignorePreflightErrors: waivers,
  ...each('imagePullPolicy imagePullSerial', common.NO_IMAGES),
});

const localEndpoint: Rules = under('localAPIEndpoint', {
  advertiseAddress: common.nodeAddress,
  bindPort: fixedAt(String(ports.api), `holdfast's API servers listen on port ${ports.api}`),
});

const nodeRules: Rules = {
  ...header,
  ...registration,
  ...each('dryRun skipPhases timeouts', OWN_RUN),
  patches: 'there are no static pods to patch; use "programs" in the config',
};

const endpoint: Handler = (field, conversion) => {
  const text = field.text();
  if (isPlaceholder(text)) {
    conversion.leave(field, PLACEHOLDER_REASON);
  } else {
    conversion.set(field, ['api', 'endpoint'], `https://${text}${/:\d+$/.test(text) ? '' : `:${ports.api}`}`);
  }
};

function programRules(program: Program): Rules {
  return {
    extraArgs: flagsFor(program),
    extraEnvs: environmentFor(program),
    extraVolumes: "the program runs on the host and sees its files; give flags the host's paths",
  };
}

const RULES: Readonly<Record<string, Rules>> = {
  InitConfiguration: {
    ...nodeRules,
    ...localEndpoint,
    ...each('bootstrapTokens certificateKey', common.OWN_TOKENS),
  },
  JoinConfiguration: {
    ...nodeRules,
    ...under('controlPlane', { ...localEndpoint, certificateKey: common.OWN_TOKENS }),
    discovery: common.OWN_TOKENS,
    caCertPath: common.OWN_PKI,
  },
  ClusterConfiguration: {
    ...header,
    clusterName: common.clusterName,
    kubernetesVersion: common.kubernetesVersion,
    controlPlaneEndpoint: endpoint,
    certificateValidityPeriod: to('certificates', 'lifetime'),
    ...under('networking', {
      podSubnet: common.range('podRange'),
      serviceSubnet: common.range('serviceRange'),
      dnsDomain: to('dnsDomain'),
    }),
    ...under('apiServer', {
      ...programRules('kube-apiserver'),
      certSANs: common.addEach('api', 'extraSans'),
      timeoutForControlPlane: OWN_RUN,
    }),
    ...under('controllerManager', programRules('kube-controller-manager')),
    ...under('scheduler', programRules('kube-scheduler')),
    ...under('etcd.local', {
      extraArgs: flagsFor('etcd'),
      extraEnvs: environmentFor('etcd'),
      dataDir: "etcd's data is in /var/lib/holdfast/etcd; mount a disk there to move it",
      ...each('serverCertSANs peerCertSANs', common.OWN_PKI),
      ...each('imageRepository imageTag', common.NO_IMAGES),
    }),
    'etcd.external': common.OWN_ETCD,
    ...each('dns.type dns.imageRepository dns.imageTag', common.OWN_DNS),
    'dns.disabled': common.turnsOff('dns'),
    'proxy.disabled': common.turnsOff('kubeProxy'),
    imageRepository: common.NO_IMAGES,
    featureGates: "these are kubeadm's own gates, not those of Kubernetes",
    ...each('certificatesDir encryptionAlgorithm caCertificateValidityPeriod', common.OWN_PKI),
  },
  KubeletConfiguration: kubeletRules,
  KubeProxyConfiguration: proxyRules,
};

export function isKubeadmKind(kind: string): boolean {
  return Object.hasOwn(RULES, kind);
}

/** kubeadm only warns of a field in the wrong place, and then builds a cluster without it. Here it stops the import. */
function refuseMisplaced(field: Field, kind: string): void {
  for (const [home, rules] of Object.entries(RULES).sort(([name]) => (name === kind ? -1 : 0))) {
    const places = placesOf(field.key, rules).join(' or ');
    if (places && home === kind) {
      throw field.mistake(`is in the wrong place; it belongs at ${places}`, 'Check its indent.');
    }
    if (places) {
      throw field.mistake(`is not part of ${kind}; it belongs in ${home}, at ${places}`, 'Move it to that document.');
    }
  }
}

export function convertKubeadm(root: Field, kind: string, conversion: Conversion): void {
  const rules = RULES[kind] ?? {};
  applyRules(root, rules, conversion, (field) => {
    refuseMisplaced(field, kind);
    conversion.leave(field, unknownReason(field, rules));
  });
  // An empty list, unlike none, is how kubeadm is told to run workloads on a control-plane node.
  const taints = root.get('nodeRegistration', 'taints');
  if (kind === 'InitConfiguration' && Array.isArray(taints.value) && taints.isEmpty) {
    conversion.set(taints, ['scheduleOnServers'], 'always');
  }
}
