import { isRecord } from '../../base/data.ts';
import { BadInput } from '../../base/errors.ts';
import { registryName } from '../../model/config/registries.ts';
import * as common from './common.ts';
import type { Conversion } from './conversion.ts';
import type { Field } from './field.ts';
import { addFlag, environmentFor, flagsOf, noSuchFlag, type Program } from './flags.ts';
import { hostRules, roleOf } from './kops-hosts.ts';
import { applyRules, each, fixedAt, type Handler, header, type Rules, to, under } from './rules.ts';

/** Fields whose flags are not simply their names with dashes put in. */
const FLAG_NAMES: Readonly<Record<string, string>> = {
  logLevel: 'v',
  auditLogMaxBackups: 'audit-log-maxbackup',
  appendAdmissionPlugins: 'enable-admission-plugins',
  resolverConfig: 'resolv-conf',
  taints: 'register-with-taints',
  imageGCHighThresholdPercent: 'image-gc-high-threshold',
  imageGCLowThresholdPercent: 'image-gc-low-threshold',
  logFormat: 'logging-format',
};

function flagValueOf(field: Field): string {
  const parts = isRecord(field.value)
    ? field.children().map((child) => `${child.key}=${child.text()}`)
    : field.items().map((item) => item.text());
  return parts.join(',');
}

/** Each field of a kops component is one of its flags. */
function component(program: Program): Handler {
  return (section, conversion) => {
    for (const field of section.children()) {
      const flag = flagsOf(program).find((name) => name.replaceAll('-', '') === field.key.toLowerCase());
      const name = Object.hasOwn(FLAG_NAMES, field.key) ? FLAG_NAMES[field.key] : flag;
      if (field.isEmpty) {
        conversion.carried(field, 'it is empty');
      } else if (field.key === 'env') {
        environmentFor(program)(field, conversion);
      } else if (/^(image|(cpu|memory)(Request|Limit))$/.test(field.key)) {
        conversion.leave(field, 'the program runs on the host, not in a pod');
      } else if (name) {
        addFlag(field, conversion, program, name, flagValueOf(field));
      } else {
        conversion.leave(field, noSuchFlag(program, `for ${field.key}`));
      }
    }
  };
}

const networking: Handler = (section, conversion) => {
  for (const field of section.children()) {
    if (['flannel', 'kubenet', 'kopeio'].includes(field.key)) {
      conversion.set(field, ['network'], 'builtin');
    } else if (['cilium', 'calico', 'canal', 'weave', 'kuberouter', 'cni', 'external'].includes(field.key)) {
      common.useOtherNetwork(field, conversion, field.key === 'cni' ? 'your CNI' : field.key);
    } else {
      conversion.leave(field, CLOUD);
      continue;
    }
    if (!field.isEmpty) {
      conversion.leave(field, `the settings inside it are for ${field.key} itself, which holdfast does not install`);
    }
  }
};

const etcdClusters: Handler = (field, conversion) => {
  for (const cluster of field.items()) {
    if (cluster.get('name').text() === 'main') {
      const rest = each('name provider version image cpuRequest memoryRequest etcdMembers backups', common.OWN_ETCD);
      applyRules(cluster, { ...rest, 'manager.env': environmentFor('etcd') }, conversion);
    } else {
      conversion.leave(cluster, common.OWN_ETCD);
    }
  }
};

const egressProxy: Handler = (field, conversion) => {
  const httpProxy: Handler = (proxy) => {
    const port = proxy.get('port').text();
    const host = proxy.get('host').text();
    const url = `http://${host.replace(/^http:\/\//, '')}${port ? `:${port}` : ''}`;
    if (conversion.set(proxy, ['proxy', 'http'], url)) {
      conversion.set(proxy, ['proxy', 'https'], url);
    }
  };
  applyRules(field, { httpProxy, excludes: common.addEach('proxy', 'noProxy') }, conversion);
};

const registryMirrors: Handler = (field, conversion) => {
  for (const registry of field.children()) {
    common.addEach('registries', registryName(registry.key), 'mirrors')(registry, conversion);
  }
};

const CLOUD = 'it describes cloud resources, and holdfast starts from hosts that exist';
const BOOKKEEPING = "it is kops's own bookkeeping";
const ADD_ON = 'holdfast does not install this add-on; use Helm or the manifests folder';

const sharedRules: Rules = {
  ...header,
  ...under('metadata', each('creationTimestamp generation labels annotations', BOOKKEEPING)),
  ...under('spec', {
    'containerd.registryMirrors': registryMirrors,
    packages: 'holdfast installs no packages; put them in the image, or in a unit of a MachineConfig',
    ...each('updatePolicy ntp', "holdfast leaves the operating system's updates and clock alone"),
    rollingUpdate: 'set maxUnavailable on the MachineConfigPool',
  }),
};

function clusterRules(isServer: boolean, ownKubelet: boolean): Rules {
  const forServers = isServer ? component('kubelet') : 'it is for servers, and the chosen group is not one';
  return {
    ...sharedRules,
    'metadata.name': common.clusterName,
    ...under('spec', {
      ...hostRules('cluster', ['server', 'worker']),
      kubernetesVersion: common.kubernetesVersion,
      clusterDNSDomain: to('dnsDomain'),
      podCIDR: common.range('podRange'),
      serviceClusterIPRange: common.range('serviceRange'),
      nonMasqueradeCIDR: 'kops cuts its ranges from it; holdfast uses podRange and serviceRange, or its defaults',
      ...each('masterPublicName masterInternalName additionalSans', common.addEach('api', 'extraSans')),
      kubeAPIServer: component('kube-apiserver'),
      kubeControllerManager: component('kube-controller-manager'),
      kubeScheduler: component('kube-scheduler'),
      kubeProxy: component('kube-proxy'),
      kubelet: isServer && ownKubelet ? 'masterKubelet takes its place on servers' : component('kubelet'),
      masterKubelet: forServers,
      etcdClusters,
      networking,
      egressProxy,
      'authorization.rbac': 'holdfast always uses RBAC',
      'authorization.alwaysAllow': 'holdfast always uses RBAC',
      containerRuntime: fixedAt('containerd', common.OWN_RUNTIME),
      docker: common.OWN_RUNTIME,
      kubeDNS: common.OWN_DNS,
      ...each('channel configBase configStore keyStore secretStore assets target', BOOKKEEPING),
      ...each('gossipConfig dnsControllerGossipConfig', 'holdfast has gossip of its own, which needs no settings'),
      ...each(
        'addons certManager metricsServer clusterAutoscaler nodeProblemDetector externalDns snapshotController',
        ADD_ON,
      ),
      ...each(
        `api cloudProvider cloudConfig cloudLabels dnsZone iam additionalPolicies kubernetesApiAccess sshAccess sshKeyName
         nodePortAccess networkCIDR networkID additionalNetworkCIDRs subnets topology project serviceAccountIssuerDiscovery
         awsLoadBalancerController nodeTerminationHandler karpenter`,
        CLOUD,
      ),
    }),
  };
}

function groupRules(group: Field, chosen: boolean): Rules {
  const name = group.get('metadata', 'name').text();
  const ifChosen = (handler: Handler): Handler | string =>
    chosen ? handler : `a config is for one kind of node; import again with --group ${name}`;
  const nodeLabels: Handler = (field, conversion) => {
    for (const label of field.children()) {
      conversion.set(label, ['node', 'labels', label.key], label.text());
    }
  };
  const role = roleOf(group.get('spec', 'role').text()) ?? 'worker';
  return {
    ...sharedRules,
    'metadata.name': (field, conversion) => conversion.carried(field, 'names the group for --group'),
    ...under('spec', {
      ...hostRules(name, [role]),
      role: (field, conversion) => conversion.carried(field, `its hosts join as ${role}s`),
      nodeLabels: ifChosen(nodeLabels),
      taints: ifChosen(common.taints),
      kubelet: ifChosen(component('kubelet')),
      ...each(
        `image machineType minSize maxSize maxPrice mixedInstancesPolicy subnets zones cloudLabels iam rootVolumeSize
         rootVolumeType rootVolumeIops rootVolumeEncryption volumes volumeMounts additionalSecurityGroups additionalUserData
         associatePublicIp instanceMetadata externalLoadBalancers suspendProcesses detailedInstanceMonitoring manager`,
        CLOUD,
      ),
    }),
  };
}

function chooseGroup(groups: readonly Field[], wanted: string | undefined): Field | undefined {
  const nameOf = (group: Field): string => group.get('metadata', 'name').text();
  if (wanted === undefined) {
    return groups.find((group) => roleOf(group.get('spec', 'role').text()) === 'server') ?? groups[0];
  }
  const found = groups.find((group) => nameOf(group) === wanted);
  if (!found) {
    const fix = groups.length > 0 ? `The groups are ${groups.map(nameOf).join(', ')}.` : undefined;
    throw new BadInput(`there is no kops InstanceGroup named "${wanted}" in the input`, { fix });
  }
  return found;
}

/** The config is for the nodes of one instance group: the named one, or else the first of the control plane. */
export function convertKops(roots: readonly Field[], wanted: string | undefined, conversion: Conversion): void {
  const allGroups = roots.filter((root) => root.get('kind').value === 'InstanceGroup');
  const groups = allGroups.filter((group) => group.get('spec', 'role').value !== 'Bastion');
  const chosen = chooseGroup(groups, wanted);
  const isServer = !chosen || roleOf(chosen.get('spec', 'role').text()) === 'server';
  for (const cluster of roots.filter((root) => !allGroups.includes(root))) {
    applyRules(cluster, clusterRules(isServer, !cluster.get('spec', 'masterKubelet').isEmpty), conversion);
  }
  // After the cluster, since of a repeated flag the last one counts.
  for (const group of allGroups) {
    if (groups.includes(group)) {
      applyRules(group, groupRules(group, group === chosen), conversion);
    } else {
      conversion.leave(group, 'a bastion is not a node');
    }
  }
}
