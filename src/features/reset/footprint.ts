import * as z from 'zod';
import { exists, listFolder, readIfExists } from '../../base/files.ts';
import { listMounts } from '../../base/proc.ts';
import { paths } from '../../model/paths.ts';
import { type Stored, storedFile } from '../../runtime/stored.ts';
import { spareOf } from '../../runtime/stored-twice.ts';
import { chainKey, IPTABLES, listNftChains, listNftTables, readIptables } from './packet-rules.ts';
import { FOLDERS, NETWORK_NAMESPACES, PLACES, SHARED_RUNTIME, SYSCTLS } from './places.ts';
import { select } from './select.ts';

const names = z.array(z.string());
const footprintSchema = z.object({
  /** The folders of interest that existed, and the entries in them that reset could take for ours. */
  paths: names,
  mounts: names,
  links: names,
  chains: names,
  nftTables: names,
  nftChains: names,
  sysctls: z.record(z.string(), z.string()),
});

/** What was on the host before holdfast changed anything. Reset removes nothing that is listed here. */
export type Footprint = z.infer<typeof footprintSchema>;

export const FOOTPRINT_PATH: string = `${paths.state}/footprint.json`;
export const footprintFile: Stored<Footprint> = storedFile(FOOTPRINT_PATH, footprintSchema);

async function existingPaths(): Promise<string[]> {
  const listed = [...PLACES.map(({ folder }) => folder), NETWORK_NAMESPACES, `${SHARED_RUNTIME}/s`];
  const entries = listed.map(async (folder) => (await listFolder(folder)).map((name) => `${folder}/${name}`));
  return [...new Set((await Promise.all([select(FOLDERS, exists), ...entries])).flat())].sort();
}

async function existingChains(): Promise<string[]> {
  const found = IPTABLES.map(async (program) =>
    (await readIptables(program)).flatMap(({ name, chains }) => chains.map((chain) => chainKey(program, name, chain))),
  );
  return (await Promise.all(found)).flat();
}

/** The present values. A setting whose module is not loaded is left out. */
export async function readSysctls(settings: readonly string[]): Promise<Record<string, string>> {
  const found = settings.map(async (name) => {
    const value = await readIfExists(`/proc/sys/${name}`);
    return value === undefined ? [] : [[name, value.trim()] as const];
  });
  return Object.fromEntries((await Promise.all(found)).flat());
}

export async function surveyHost(): Promise<Footprint> {
  const [existing, mounts, links, chains, nftTables, nftChains, sysctls] = await Promise.all([
    existingPaths(),
    listMounts().then((all) => all.map(({ path }) => path)),
    listFolder('/sys/class/net'),
    existingChains(),
    listNftTables(),
    listNftChains(),
    readSysctls(SYSCTLS),
  ]);
  return { paths: existing, mounts, links, chains, nftTables, nftChains, sysctls };
}

/** Notes what exists. Init and join call it before they change anything; only the first call on a host counts. */
export async function recordFootprint(): Promise<void> {
  if (!(await exists(FOOTPRINT_PATH)) && !(await exists(spareOf(FOOTPRINT_PATH)))) {
    await footprintFile.write(await surveyHost());
  }
}
