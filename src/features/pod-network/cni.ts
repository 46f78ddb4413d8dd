import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { linkDurably, listFolder, makeFolder, readIfExists, writeDurably } from '../../base/files.ts';
import { paths } from '../../model/paths.ts';
import { BRIDGE, CNI_NETWORK, type PodNetworkPlan } from './plan.ts';

export const CNI_FILE: string = join(paths.cniConfig, '10-holdfast.conflist');
/** Leads to the file, from the only folder that containerd reads. */
export const CNI_LINK: string = join(paths.builtinCniConfig, '10-holdfast.conflist');
/** In /run, so that a power cut cannot leak the addresses of the pods that it ended. */
export const LEASE_FOLDER: string = join(paths.run, 'pod-addresses');

function cniConfig({ podRange, mtu }: Pick<PodNetworkPlan, 'podRange' | 'mtu'>): string {
  const bridge = {
    type: 'bridge',
    bridge: BRIDGE,
    mtu,
    isDefaultGateway: true,
    // Lets a pod reach itself through a Service.
    hairpinMode: true,
    ipam: { type: 'host-local', dataDir: LEASE_FOLDER, ranges: [[{ subnet: podRange }]] },
  };
  const hostPorts = { type: 'portmap', capabilities: { portMappings: true } };
  return `${JSON.stringify({ cniVersion: '1.0.0', name: CNI_NETWORK, plugins: [bridge, hostPorts] }, undefined, 2)}\n`;
}

/** Returns what it had to change. */
export async function ensureCniConfig(plan: PodNetworkPlan, file: string, link: string): Promise<string[]> {
  const written = await writeDurably(file, cniConfig(plan), 0o644);
  if (written) {
    // containerd watches the link's folder, and would not notice a change behind the link.
    await rm(link, { force: true });
  }
  await makeFolder(dirname(link), 0o711);
  const linked = await linkDurably(link, file);
  return [...(written ? [`wrote ${file}`] : []), ...(linked ? [`linked ${link}`] : [])];
}

/** The files in which the runtime remembers each pod of this network. */
export async function cachedResults(): Promise<string[]> {
  const names = await listFolder(paths.cniResults);
  return names.filter((name) => name.startsWith(`${CNI_NETWORK}-`)).map((name) => join(paths.cniResults, name));
}

/** The host's end of each pod's veth pair. */
export async function podInterfaces(): Promise<string[]> {
  const texts = await Promise.all((await cachedResults()).map(readIfExists));
  return texts.flatMap((text) => /"name":\s*"(veth[0-9a-f]+)"/.exec(text ?? '')?.[1] ?? []);
}
