import * as z from 'zod';
import { settingsOn } from '../../config/backup.ts';
import type { Config } from '../../config/schema.ts';
import { clusterFile, type NodeRecord, nodeFile } from '../../config/state.ts';
import { Failure, messageOf, succeeds } from '../../host/errors.ts';
import { currentUser } from '../../host/events.ts';
import { exists } from '../../host/files.ts';
import { journalFile, Operation } from '../../host/journal.ts';
import { paths } from '../../host/paths.ts';
import { readBootId } from '../../host/proc.ts';
import type { Progress } from '../../host/progress.ts';
import { hasHostsBlock, removeHostsBlock } from '../../network/names/hosts.ts';
import { describePodNetwork, removePodNetwork } from '../../network/pods/network.ts';
import { detachRootKubeconfig } from '../../pki/admin-kubeconfig.ts';
import { AUTHORITY_NAMES, pkiFiles } from '../../pki/files.ts';
import { listMachineConfigChanges, revertMachineConfig } from '../../updates/node/revert.ts';
import { FOOTPRINT_PATH, type Footprint, footprintFile, surveyHost, withHostLock } from '../footprint.ts';
import { listForeignKubelets } from '../preflight/checks/conflicts.ts';
import { howToStop, nameProcess, OWN_UNITS } from '../processes.ts';
import { fileStage, listLeftovers, removeOwnTraces } from './files.ts';
import {
  BACKUP_STAGE,
  backupStage,
  DATA_STAGE,
  dataStage,
  hasMemberData,
  manifestStage,
  mayHoldOnlyCopy,
} from './keep.ts';
import { ruleStage, sysctlStage } from './kernel-state.ts';
import { RESTORE_FOLDER } from './places.ts';
import { cgroupStage, podStage } from './pods.ts';
import { type KeyPlaces, keyPlacesOf, listKeyHolders, purgeStage } from './purge.ts';
import { type Before, readResetConfig, scopeSchema, surveyScope } from './scope.ts';
import type { Stage } from './stage.ts';
import { unitStage } from './units.ts';
import { mountStage, namespaceStage } from './unmount.ts';

const networkStage: Stage = {
  name: 'network',
  title: 'Remove the pod network and node names',
  list: async () => [
    ...(await describePodNetwork()),
    ...((await hasHostsBlock()) ? [`holdfast's lines in ${paths.hosts}`] : []),
  ],
  async remove(_, progress) {
    await removePodNetwork();
    // The file may have been made immutable.
    await removeHostsBlock().catch((error: unknown) =>
      progress.warn(`holdfast's lines stay in ${paths.hosts}, for you to take out: ${messageOf(error)}`),
    );
  },
};

const machineConfigStage: Stage = {
  name: 'machine-configs',
  title: 'Undo what MachineConfigs did',
  list: () => listMachineConfigChanges().catch((error: unknown) => [`nothing, since ${messageOf(error)}`]),
  async remove(_, progress) {
    if (await succeeds(listMachineConfigChanges())) {
      await revertMachineConfig();
    } else {
      progress.warn('the record of what MachineConfigs changed cannot be read, so their files stay');
    }
  },
};

/** What follows once the units are gone. */
const HOST_STAGES: readonly Stage[] = [
  podStage,
  cgroupStage,
  mountStage,
  namespaceStage,
  machineConfigStage,
  networkStage,
  ruleStage,
  sysctlStage,
  fileStage,
];

export interface PlannedStage {
  readonly name: string;
  readonly title: string;
  readonly items: readonly string[];
}

export interface ResetOptions {
  /** Tells the cluster that this node is leaving. Undefined resets the host and leaves its Node behind. */
  readonly leave: ((progress: Progress) => Promise<unknown>) | undefined;
  /** Takes no last backup, and deletes the backups and the data that were set aside. */
  readonly purge: boolean;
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

const intentSchema = z.object({
  requestedBy: z.string(),
  scope: scopeSchema.optional(),
  /** No other server is known to have etcd's data. */
  onlyCopy: z.boolean().optional(),
});
type Intent = z.output<typeof intentSchema>;

const journal = journalFile('reset', intentSchema);
const CLUSTER_STAGE = 'cluster';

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

/** A node whose record is damaged cannot prove who it is, and must still be able to reset. */
function clusterStages({ leave }: ResetOptions, node: NodeRecord | undefined): Stage[] {
  if (!node || !leave) {
    return [];
  }
  const etcd = node.role === 'server' ? ['its etcd member'] : [];
  return [
    {
      name: CLUSTER_STAGE,
      title: 'Leave the cluster',
      list: async () => [`Node ${node.name} and its entry in the roster`, ...etcd],
      async remove(_, progress) {
        await leave(progress);
      },
    },
  ];
}

async function refuseForeignKubelet(): Promise<void> {
  const [kubelet] = await listForeignKubelets();
  if (kubelet) {
    throw new Failure(
      `another kubelet is running, and its pods cannot be told from holdfast's: ${nameProcess(kubelet)}`,
      {
        fix: `Nothing was changed. Stop it first: ${howToStop(kubelet)}`,
      },
    );
  }
}

async function carryOut(stages: readonly Stage[], before: Before, intent: Intent, progress: Progress): Promise<void> {
  const bootId = await readBootId();
  const resumed = await Operation.resume(journal, bootId).catch(() => undefined);
  const operation = resumed ?? (await Operation.begin(journal, bootId, intent));
  await resumed?.amend(intent);
  for (const stage of stages) {
    if (stage.name === DATA_STAGE && operation.isDone(BACKUP_STAGE)) {
      continue;
    }
    progress.step(stage.title);
    try {
      // The host's stages run again even if an earlier reset finished them, since the host may have changed since.
      const repeat = operation.isDone(stage.name) && ![CLUSTER_STAGE, BACKUP_STAGE].includes(stage.name);
      const act = (): Promise<void> => stage.remove(before, progress);
      await (repeat ? act() : operation.step(stage.name, act));
    } catch (error) {
      if (stage.name === BACKUP_STAGE) {
        progress.warn(`there is no sound last backup, so etcd's data is set aside instead: ${messageOf(error)}`);
        continue;
      }
      if (!operation.hasBegun(unitStage.name)) {
        // The cluster refused, and the node is as it was.
        await operation.finish();
      }
      throw error;
    }
  }
}

async function planOf(stages: readonly Stage[], before: Before): Promise<PlannedStage[]> {
  const listed = await Promise.all(
    stages.map(async ({ name, title, list }) => ({ name, title, items: await list(before) })),
  );
  return listed.filter(({ items }) => items.length > 0);
}

/** The stages in their order, and what a second run must know of this one. */
async function prepare(
  options: ResetOptions,
  footprint: Footprint,
  { config, node, keyPlaces }: { config: Config; node: NodeRecord | undefined; keyPlaces: KeyPlaces },
): Promise<{ stages: Stage[]; before: Before; intent: Intent }> {
  const unfinished = await journal.read().catch(() => undefined);
  const scope = unfinished?.intent.scope ?? (await surveyScope(config));
  const before = { ...footprint, ...scope, paths: [...footprint.paths, ...scope.older] };
  // Once the units are gone there is nothing left to leave the cluster with, or to take a snapshot of.
  const isRunning = !unfinished?.steps[unitStage.name];
  const onlyCopy = unfinished?.steps[CLUSTER_STAGE]?.done
    ? (unfinished.intent.onlyCopy ?? true)
    : await mayHoldOnlyCopy(node, isRunning && options.leave !== undefined);
  const hasData = await hasMemberData(before);
  const hasServed = node ? node.etcd !== undefined && node.registered : await exists(pkiFiles.encryptionKey);
  const isSaved = [BACKUP_STAGE, DATA_STAGE].some((name) => unfinished?.steps[name]?.done);
  const saves = onlyCopy && !options.purge && !isSaved && (hasData || hasServed);
  const backsUp = saves && isRunning && hasData;
  const stamp = (unfinished?.startedAt ?? new Date().toISOString()).replace(/[-:]|\.\d+/g, '');
  const manifests = manifestStage(stamp);
  const stages = [
    ...(isRunning ? clusterStages(options, node) : []),
    ...(backsUp ? [backupStage(config)] : []),
    unitStage,
    ...(saves ? [dataStage(stamp, backsUp)] : []),
    ...(node?.role !== 'worker' && (await manifests.list(before)).length > 0 ? [manifests] : []),
    ...(options.purge ? [purgeStage(keyPlaces)] : []),
    ...HOST_STAGES,
  ];
  return { stages, before, intent: { requestedBy: currentUser(), scope, onlyCopy } };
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
