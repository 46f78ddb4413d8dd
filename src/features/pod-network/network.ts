import { rm } from 'node:fs/promises';
import { exists, removeDurably, writeDurably } from '../../base/files.ts';
import { CNI_FILE, cachedResults, cniConfig, LEASE_FOLDER } from './cni.ts';
import { ensureKernelSwitches } from './kernel.ts';
import { ensureLinks, ensureRoutes, presentLinks, removeLinks } from './links.ts';
import type { PodNetworkPlan } from './plan.ts';
import { ensureRules, presentRules, removeRules } from './rules.ts';

/** Brings the node's pod network to the plan, and returns what it had to change. */
export async function ensurePodNetwork(plan: PodNetworkPlan, cniFile: string = CNI_FILE): Promise<string[]> {
  const changes = [
    ...(await ensureKernelSwitches()),
    // Before the tunnel, which must never be open to all.
    ...(await ensureRules(plan)),
    ...(await ensureLinks(plan)),
    ...(await ensureRoutes(plan)),
  ];
  // Last, since this file tells the runtime that pods can start.
  return (await writeDurably(cniFile, cniConfig(plan), 0o644)) ? [...changes, `wrote ${cniFile}`] : changes;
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
