import { rm } from 'node:fs/promises';
import { exists, removeDurably } from '../../base/files.ts';
import { CNI_FILE, CNI_LINK, cachedResults, ensureCniConfig, LEASE_FOLDER } from './cni.ts';
import { ensureKernelSwitches } from './kernel.ts';
import { ensureLinks, ensureRoutes, presentLinks, removeLinks } from './links.ts';
import type { PodNetworkPlan } from './plan.ts';
import { ensureRules, presentRules, removeRules } from './rules.ts';

/** Brings the node's pod network to the plan, and returns what it had to change. */
export async function ensurePodNetwork(
  plan: PodNetworkPlan,
  cniFile: string = CNI_FILE,
  cniLink: string = CNI_LINK,
): Promise<string[]> {
  return [
    ...(await ensureKernelSwitches()),
    // Before the tunnel, which must never be open to all.
    ...(await ensureRules(plan)),
    ...(await ensureLinks(plan)),
    ...(await ensureRoutes(plan)),
    // Last, since this tells the runtime that pods can start.
    ...(await ensureCniConfig(plan, cniFile, cniLink)),
  ];
}

/** What `removePodNetwork` would remove, one line each, for people. */
export async function describePodNetwork(): Promise<string[]> {
  return [
    ...((await exists(CNI_FILE)) ? [`file ${CNI_FILE}`] : []),
    ...(await presentLinks()).map((name) => `link ${name}`),
    ...(await presentRules()),
  ];
}

/** Removes the links, routes, packet rules and files of the built-in pod network. Forwarding stays switched on. */
export async function removePodNetwork(): Promise<void> {
  await removeDurably(CNI_FILE);
  await removeLinks();
  await removeRules();
  for (const path of [LEASE_FOLDER, ...(await cachedResults())]) {
    await rm(path, { recursive: true, force: true });
  }
}
