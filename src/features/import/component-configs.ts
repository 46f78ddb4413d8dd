import { isRecord } from '../../base/data.ts';
import { KUBELET_FIELDS, PROXY_FIELDS } from '../../model/config/program-fields.ts';
import { OWN_DNS, OWN_PKI, OWN_RUNTIME, range } from './common.ts';
import { isFeatureGate, isProbed, NOT_PROBED, noSuchGate } from './flags.ts';
import { each, type Handler, header, type Rules, to } from './rules.ts';

/** Drops what "kubeadm config print" writes for a field that is not set, which would undo holdfast's own values. */
function withoutUnset(value: unknown): unknown {
  if (isRecord(value)) {
    const entries = Object.entries(value).map(([key, item]) => [key, withoutUnset(item)]);
    const kept = entries.filter(([, item]) => item !== undefined);
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  }
  if (typeof value === 'string' && /^(yes|no|on|off)$/i.test(value)) {
    return /^(yes|on)$/i.test(value);
  }
  return value === null || value === '' || value === '0s' ? undefined : value;
}

function copyTo(program: string): Handler {
  return (field, conversion) => {
    const value = withoutUnset(field.value);
    if (value === undefined) {
      conversion.carried(field, 'it is not set');
    } else {
      conversion.set(field, ['programs', program, 'config', ...field.path.map(String)], value);
    }
  };
}

function gatesOf(program: string): Handler {
  return (field, conversion) => {
    for (const gate of field.children()) {
      if (isFeatureGate(gate.key)) {
        conversion.set(gate, ['programs', program, 'config', 'featureGates', gate.key], gate.isTrue());
      } else {
        conversion.leave(gate, noSuchGate(gate.key));
      }
    }
  };
}

export const kubeletRules: Rules = {
  ...header,
  ...each(KUBELET_FIELDS, copyTo('kubelet')),
  featureGates: gatesOf('kubelet'),
  clusterDomain: to('dnsDomain'),
  clusterDNS: OWN_DNS,
  staticPodPath:
    "that folder may hold kubeadm's own control plane; copy the files that you need to /var/lib/holdfast/static-pods",
  ...each('cgroupDriver containerRuntimeEndpoint imageServiceEndpoint', OWN_RUNTIME),
  ...each('tlsCertFile tlsPrivateKeyFile rotateCertificates serverTLSBootstrap', OWN_PKI),
  ...each(
    'authentication authorization',
    "holdfast's kubelet refuses anonymous callers and asks the API about the rest",
  ),
  ...each(
    'port healthzPort healthzBindAddress registerNode registerWithTaints podCIDR podLogsDir volumePluginDir runOnce',
    'holdfast sets it, to run and watch the kubelet',
  ),
};

export const proxyRules: Rules = {
  ...header,
  ...each(PROXY_FIELDS, copyTo('kube-proxy')),
  featureGates: gatesOf('kube-proxy'),
  metricsBindAddress: (field, conversion) =>
    isProbed(field.text()) ? copyTo('kube-proxy')(field, conversion) : conversion.leave(field, NOT_PROBED),
  clusterCIDR: range('podRange'),
  udpIdleTimeout: 'Kubernetes has removed it, with the userspace proxy',
  ...each('winkernel windowsRunAsService', 'it is for Windows'),
  ...each(
    'bindAddress clientConnection healthzBindAddress hostnameOverride',
    'holdfast sets it, to run and watch kube-proxy',
  ),
};
