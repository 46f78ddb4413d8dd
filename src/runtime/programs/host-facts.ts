import { findProgram } from '../../base/command.ts';
import { exists, readIfExists } from '../../base/files.ts';
import { readNameServers } from '../resolvers.ts';
import { type Architecture, hostArchitecture } from '../store/catalogue.ts';

export interface HostFacts {
  readonly architecture: Architecture;
  /** False without CAP_SYS_RESOURCE, as in many containers. */
  readonly canLowerOomScore: boolean;
  readonly hasAppArmorParser: boolean;
  readonly hasCgroupV2: boolean;
  readonly hasIptables: boolean;
  /** A file of name servers that pods can reach. */
  readonly resolvConf: string;
}

const CAP_SYS_RESOURCE = 24n;
export const RESOLVED_UPSTREAMS = '/run/systemd/resolve/resolv.conf';

export async function readHostFacts(): Promise<HostFacts> {
  const capabilities = /^CapBnd:\s*(\w+)/m.exec((await readIfExists('/proc/self/status')) ?? '')?.[1] ?? '0';
  return {
    architecture: hostArchitecture(),
    canLowerOomScore: ((BigInt(`0x${capabilities}`) >> CAP_SYS_RESOURCE) & 1n) === 1n,
    hasAppArmorParser: (await findProgram('apparmor_parser')) !== undefined,
    hasCgroupV2: await exists('/sys/fs/cgroup/cgroup.controllers'),
    hasIptables: (await findProgram('iptables')) !== undefined,
    resolvConf: await findResolvConf(),
  };
}

/** Undefined on a kernel without AppArmor. containerd looks for the parser in this one place. */
export async function readAppArmor(): Promise<{ hasParser: boolean } | undefined> {
  const isOn = (await readIfExists('/sys/module/apparmor/parameters/enabled'))?.trim() === 'Y';
  return isOn ? { hasParser: await exists('/sbin/apparmor_parser') } : undefined;
}

/** systemd-resolved's stub is on loopback, which inside a pod is the pod itself. */
export async function findResolvConf(): Promise<string> {
  const usesStub = (await readNameServers('/etc/resolv.conf')).includes('127.0.0.53');
  return usesStub && (await exists(RESOLVED_UPSTREAMS)) ? RESOLVED_UPSTREAMS : '/etc/resolv.conf';
}
