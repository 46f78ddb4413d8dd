import { readFile } from 'node:fs/promises';
import { release } from 'node:os';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { findProgram } from '../../../base/command.ts';
import { tolerate } from '../../../base/errors.ts';
import { exists, readIfExists } from '../../../base/files.ts';
import { listMounts } from '../../../base/proc.ts';
import {
  defineCheck,
  failure,
  type Obstacle,
  type PreflightCheck,
  type Subject,
  warning,
} from '../../../runtime/checks/preflight.ts';
import { readAppArmor } from '../../../runtime/programs/host-facts.ts';
import { compareVersions } from '../../../runtime/store/versions.ts';

interface Feature {
  readonly module: string;
  readonly option: string;
  readonly neededFor: string;
  readonly podNetworkOnly?: true;
}

const FEATURES: readonly Feature[] = [
  { module: 'overlay', option: 'OVERLAY_FS', neededFor: 'container images' },
  { module: 'nf_conntrack', option: 'NF_CONNTRACK', neededFor: 'Services' },
  { module: 'nf_nat', option: 'NF_NAT', neededFor: 'Services' },
  { module: 'veth', option: 'VETH', neededFor: "pods' network interfaces" },
  { module: 'bridge', option: 'BRIDGE', neededFor: 'the pod network', podNetworkOnly: true },
  { module: 'br_netfilter', option: 'BRIDGE_NETFILTER', neededFor: 'Services within a node', podNetworkOnly: true },
  { module: 'vxlan', option: 'VXLAN', neededFor: 'pod traffic between nodes', podNetworkOnly: true },
];

export interface KernelFacts {
  readonly release: string;
  readonly architecture: string;
  /** The features that are loaded now. */
  readonly loaded: readonly string[];
  /** modules.builtin and modules.dep, if this kernel's are installed. */
  readonly moduleIndex: string | undefined;
  /** The kernel's build configuration, if it is published. */
  readonly buildConfig: string | undefined;
  /** Without it, kube-proxy runs in nftables mode. */
  readonly hasIptables: boolean;
}

async function readBuildConfig(): Promise<string | undefined> {
  const packed = await tolerate(readFile('/proc/config.gz'), 'ENOENT', 'EACCES');
  return packed
    ? (await promisify(gunzip)(packed)).toString()
    : tolerate(readIfExists(`/boot/config-${release()}`), 'EACCES');
}

async function gatherKernel(): Promise<KernelFacts> {
  const [present, builtIn, installed, buildConfig, iptables] = await Promise.all([
    Promise.all(FEATURES.map(({ module }) => exists(`/sys/module/${module}`))),
    readIfExists(`/lib/modules/${release()}/modules.builtin`),
    readIfExists(`/lib/modules/${release()}/modules.dep`),
    readBuildConfig(),
    findProgram('iptables'),
  ]);
  return {
    release: release(),
    architecture: process.arch,
    loaded: FEATURES.filter((_, index) => present[index]).map(({ module }) => module),
    moduleIndex: installed === undefined ? undefined : `${builtIn ?? ''}${installed}`,
    buildConfig,
    hasIptables: iptables !== undefined,
  };
}

function judgeFeature({ module, option, neededFor }: Feature, facts: KernelFacts): Obstacle[] {
  const setting = new RegExp(`^CONFIG_${option}=([ym])$`, 'm').exec(facts.buildConfig ?? '')?.[1];
  if (facts.loaded.includes(module) || setting === 'y' || facts.moduleIndex?.includes(`/${module}.ko`)) {
    return [];
  }
  if (facts.moduleIndex === undefined && facts.buildConfig === undefined) {
    const message = `cannot tell whether the kernel has ${module}, which is needed for ${neededFor}`;
    return [warning(message, `Check that it was built with CONFIG_${option}.`)];
  }
  const fix =
    facts.buildConfig !== undefined && setting === undefined
      ? `Boot a kernel built with CONFIG_${option}.`
      : `Install the modules of kernel ${facts.release}; after a kernel update, reboot first.`;
  return [failure(`the kernel has no ${module}, which is needed for ${neededFor}`, fix)];
}

export function judgeKernel(facts: KernelFacts, { cluster }: Subject): Obstacle[] {
  const problems: Obstacle[] = [];
  if (!['x64', 'arm64'].includes(facts.architecture)) {
    problems.push(failure(`there are no programs for ${facts.architecture}`, 'Use an amd64 or arm64 host.'));
  }
  const version = /^[\d.]*/.exec(facts.release)?.[0] ?? '';
  if (compareVersions(version, '5.4') < 0) {
    problems.push(warning(`kernel ${facts.release} is old for this Kubernetes`, 'Move to kernel 5.4 or later.'));
  }
  if (!facts.hasIptables && compareVersions(version, '5.13') < 0) {
    const message = `without iptables kube-proxy uses nftables, which needs kernel 5.13, and this is ${facts.release}`;
    problems.push(failure(message, 'Install the package iptables.'));
  }
  const needed = FEATURES.filter(({ podNetworkOnly }) => !podNetworkOnly || cluster.network !== 'none');
  return [...problems, ...needed.flatMap((feature) => judgeFeature(feature, facts))];
}

export interface CgroupFacts {
  readonly version: 1 | 2;
  readonly controllers: readonly string[];
}

async function gatherCgroups(): Promise<CgroupFacts> {
  const unified = await readIfExists('/sys/fs/cgroup/cgroup.controllers');
  if (unified !== undefined) {
    return { version: 2, controllers: unified.trim().split(' ') };
  }
  const hierarchies = (await listMounts()).filter(({ type }) => type === 'cgroup');
  return { version: 1, controllers: hierarchies.flatMap(({ options }) => options) };
}

export function judgeCgroups({ version, controllers }: CgroupFacts): Obstacle[] {
  const needed = ['cpu', 'cpuset', 'memory', 'pids', ...(version === 1 ? ['cpuacct', 'devices', 'freezer'] : [])];
  return needed
    .filter((name) => !controllers.includes(name))
    .map((name) =>
      failure(
        `the ${name} controller of cgroup v${version} is not available`,
        `Add cgroup_enable=${name} to the kernel command line and reboot. In a container, delegate the controller.`,
      ),
    );
}

export function judgeAppArmor({ hasParser }: { readonly hasParser: boolean }): Obstacle[] {
  const message = 'the kernel has AppArmor, but apparmor_parser is not installed, so pods would run without a profile';
  return hasParser ? [] : [failure(message, 'Install the apparmor package (apparmor-parser on SUSE).')];
}

export const kernelChecks: readonly PreflightCheck[] = [
  defineCheck('kernel', gatherKernel, judgeKernel),
  defineCheck('cgroups', gatherCgroups, judgeCgroups),
  defineCheck('apparmor', readAppArmor, judgeAppArmor),
];
