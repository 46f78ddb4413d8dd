import { Failure, messageOf } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import type { Progress } from '../../base/progress.ts';
import { settingsOn } from '../../model/config/backup.ts';
import { paths } from '../../model/paths.ts';
import { withHostLock } from '../../runtime/host-lock.ts';
import { detachRootKubeconfig } from '../../runtime/pki/admin-kubeconfig.ts';
import { AUTHORITY_NAMES, pkiFiles } from '../../runtime/pki/files.ts';
import { howToStop, nameProcess, OWN_UNITS } from '../../runtime/processes.ts';
import { clusterFile, nodeFile } from '../../runtime/state.ts';
import { listForeignKubelets } from '../preflight/checks/conflicts.ts';
import { listLeftovers, removeOwnTraces } from './files.ts';
import { FOOTPRINT_PATH, type Footprint, footprintFile, surveyHost } from './footprint.ts';
import { RESTORE_FOLDER } from './places.ts';
import { type KeyPlaces, keyPlacesOf, listKeyHolders, purgeStage } from './purge.ts';
import { type Before, readResetConfig, type Stage } from './scope.ts';
import { carryOut, prepare, type Wishes } from './sequence.ts';

export interface PlannedStage {
  readonly name: string;
  readonly title: string;
  readonly items: readonly string[];
}

export interface ResetOptions extends Wishes {
  /** Sees the list before anything changes. False or an error ends the reset there. */
  readonly approve: (plan: readonly PlannedStage[]) => Promise<boolean>;
  readonly progress: Progress;
}

export interface ResetResult {
  readonly plan: readonly PlannedStage[];
  readonly done: boolean;
  /** Files in holdfast's and the kubelet's folders that were there before, or that someone else put there. */
  readonly kept: readonly string[];
  /** Backups and data that was set aside, each of which holds a cluster's keys. */
  readonly keys: readonly string[];
}

/** Stands in for a lost footprint. With it, whatever has one of our names counts as ours. */
const UNKNOWN: Footprint = { paths: [], mounts: [], links: [], chains: [], nftTables: [], nftChains: [], sysctls: {} };

const SIGNS_OF_A_NODE = [
  FOOTPRINT_PATH,
  ...OWN_UNITS.map((unit) => `${paths.units}/${unit}`),
  ...['node.json', 'cluster.json'].map((name) => `${paths.state}/${name}`),
  pkiFiles.nodeKey,
  pkiFiles.encryptionKey,
  ...AUTHORITY_NAMES.map(pkiFiles.authorityKey),
];

/** Undefined on a host where neither init nor join has begun, which is a host with nothing of ours to remove. */
async function readFootprint(progress: Progress): Promise<Footprint | undefined> {
  const recorded = await footprintFile.read().catch((error: unknown) => {
    progress.warn(messageOf(error));
    return undefined;
  });
  if (recorded) {
    return recorded;
  }
  const signs = await Promise.all(SIGNS_OF_A_NODE.map(exists));
  if (!signs.includes(true)) {
    // A restore that was killed early has made this one folder, and all else was there before.
    return (await exists(RESTORE_FOLDER)) ? surveyHost() : undefined;
  }
  progress.warn('there is no record of what this host held before holdfast, so read the list with care');
  return UNKNOWN;
}

async function refuseForeignKubelet(): Promise<void> {
  const [kubelet] = await listForeignKubelets();
  if (kubelet) {
    const fix = `Nothing was changed. Stop it first: ${howToStop(kubelet)}`;
    const message = `another kubelet is running, and its pods cannot be told from holdfast's: ${nameProcess(kubelet)}`;
    throw new Failure(message, { fix });
  }
}

async function planOf(stages: readonly Stage[], before: Before): Promise<PlannedStage[]> {
  const listed = await Promise.all(
    stages.map(async ({ name, title, list }) => ({ name, title, items: await list(before) })),
  );
  return listed.filter(({ items }) => items.length > 0);
}

/** Removes what holdfast and its programs made on this host, and nothing else. */
export function reset(options: ResetOptions): Promise<ResetResult> {
  const { progress } = options;
  return withHostLock('reset', async () => {
    const footprint = await readFootprint(progress);
    if (!footprint && !options.purge) {
      return { plan: [], done: false, kept: [], keys: [] };
    }
    const none = (): undefined => undefined;
    const [node, cluster] = await Promise.all([nodeFile.read().catch(none), clusterFile.read().catch(none)]);
    const given = await readResetConfig(progress);
    const config = { ...given, backup: settingsOn(cluster ?? {}, given.backup) };
    const keyPlaces = keyPlacesOf(config, node, cluster?.id);
    if (!footprint) {
      return purgeAlone(keyPlaces, options);
    }
    await refuseForeignKubelet();
    const { stages, before, intent } = await prepare(options, footprint, { config, node, keyPlaces });
    const plan = await planOf(stages, before);
    if (!(await options.approve(plan))) {
      return { plan, done: false, kept: [], keys: [] };
    }
    // A second run must go by the same footprint, also where this one had to make it up.
    await footprintFile.write(footprint);
    // Under release 0.1, what root added to its kubeconfig lies among holdfast's keys.
    await detachRootKubeconfig(cluster?.clusterName ?? 'holdfast').catch((error: unknown) =>
      progress.warn(messageOf(error)),
    );
    await carryOut(stages, before, intent, progress);
    await removeOwnTraces(before);
    return { plan, done: true, kept: await listLeftovers(before), keys: await listKeyHolders(keyPlaces, 'all') };
  });
}

/** For a host that an earlier reset has left with backups. */
async function purgeAlone(places: KeyPlaces, { approve }: ResetOptions): Promise<ResetResult> {
  const { name, title, list, remove } = purgeStage(places);
  const items = await list();
  const plan = items.length > 0 ? [{ name, title, items }] : [];
  const done = plan.length > 0 && (await approve(plan));
  if (done) {
    await remove();
  }
  return { plan, done, kept: [], keys: await listKeyHolders(places, 'all') };
}
