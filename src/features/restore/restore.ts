import { randomBytes } from 'node:crypto';
import { mkdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { inputName } from '../../base/input.ts';
import { someOf } from '../../base/text.ts';
import { keyGroupOf } from '../../base/x509/keys.ts';
import { type Config, requireFit } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';
import { dataPlacesOf } from '../../model/places.ts';
import { currentUser } from '../../runtime/events.ts';
import { withHostLock } from '../../runtime/host-lock.ts';
import type { Operation } from '../../runtime/journal.ts';
import { type Member, membersFile } from '../../runtime/members.ts';
import { newServerSecrets, readServerSecrets } from '../../runtime/pki/authorities.ts';
import { identityOf, rotationUnderWay } from '../../runtime/pki/rotation.ts';
import { readDeniedGroups, writeAuthorization } from '../../runtime/revocation.ts';
import { type ClusterRecord, clusterFile, type NodeRecord, nodeFile } from '../../runtime/state.ts';
import { type BackupRecord, flawOf, MANIFESTS, SNAPSHOT } from '../backups/archive.ts';
import { requireDatabase } from '../backups/database.ts';
import type { Passphrase } from '../backups/passphrase.ts';
import { requireRoom } from '../backups/room.ts';
import { openBackup, type StoreFlags } from '../backups/s3/source.ts';
import { asideOf } from '../backups/set-aside.ts';
import { ensureComponents } from '../components/store.ts';
import { launchNode } from '../enrolment/launch.ts';
import { chooseAddress, chooseName, type SetupOptions, unfinishedSetup } from '../enrolment/setup.ts';
import { requirePreflight } from '../preflight/preflight.ts';
import { recordFootprint } from '../reset/footprint.ts';
import { RESTORE_FOLDER } from '../reset/places.ts';
import { nextEpoch } from './epoch.ts';
import { chooseConfig, placeManifests, placeNamedFiles, requireNamedFiles } from './files.ts';
import { judgeKeys, laterAuthority, placeSecrets, readHostSecrets, recordWith } from './old-keys.ts';
import { type Rebuilt, rebuild } from './rebuild.ts';
import type { RebuildIntent } from './rebuild-journal.ts';
import { type Survey, surveyCluster } from './survey.ts';
import { describeLive, describeRetired, ownKey, seedHosts } from './survivors.ts';
import { beginRebuild, unfinishedRebuild } from './unfinished.ts';

export interface RestoreOptions extends SetupOptions {
  /** Or "-", or an s3:// address. */
  readonly file: string;
  readonly store: StoreFlags;
  readonly passphrase?: Passphrase | undefined;
  /** What to do about the cluster that the backup is of, if it still runs: refuse, retire it, or leave it alone. */
  readonly mode: 'careful' | 'take-over' | 'isolated';
  /** Returns only if the user agrees. */
  confirm(question: string): Promise<void>;
}

/** Builds the cluster of a backup on this host: a blank one, or a server of that cluster. */
export function restore(options: RestoreOptions): Promise<Rebuilt> {
  const clear = (): Promise<void> => rm(RESTORE_FOLDER, { recursive: true, force: true });
  return withHostLock('restore', async () => {
    await clear();
    await mkdir(RESTORE_FOLDER, { mode: 0o700 });
    try {
      options.progress.step(`Checking ${inputName(options.file)}`);
      const folder = join(RESTORE_FOLDER, 'opened');
      const { store, passphrase, progress } = options;
      const { file, record } = await openBackup(options.file, folder, { ...store, passphrase, progress });
      return await restoreFrom(record, folder, { ...options, file });
    } finally {
      await clear();
    }
  });
}

async function restoreFrom(backup: BackupRecord, folder: string, options: RestoreOptions): Promise<Rebuilt> {
  const { progress } = options;
  const snapshot = join(folder, SNAPSHOT);
  const contents = await requireDatabase(snapshot, inputName(options.file));
  const doubt = flawOf(contents, backup.members) ?? backup.doubt;
  if (doubt) {
    progress.warn(`this backup is doubtful: ${doubt}`);
  }
  const { config, keep } = await chooseConfig(backup, options);
  await requireNamedFiles(backup, config);
  // Only for its refusal when a reset was cut short.
  await unfinishedSetup();
  const operation =
    (await resume(backup, config, options)) ??
    (await beginRebuild(await prepare(backup, (await stat(snapshot)).size, config, options)));
  const { cluster, lastKnown, name, oldKeys, revoked = [] } = operation.intent;
  const placeFiles = async (): Promise<void> => {
    const kept = oldKeys?.keptAuthorities ? await readServerSecrets() : backup.secrets;
    // With other authorities, nothing that a drill signs or shows can pass on a node of production, nor the reverse.
    const { authorities } = options.mode === 'isolated' ? await newServerSecrets(cluster.clusterName) : kept;
    await placeSecrets({ ...backup.secrets, authorities });
    await writeAuthorization([...(backup.denied ?? []), ...revoked.map(({ group }) => group)]);
    await keep();
    await placeNamedFiles(backup, asideOf(cluster), progress);
    // A folder that the host already has is newer than the backup's.
    if (!lastKnown.some((member) => member.name === name)) {
      await placeManifests(join(folder, MANIFESTS), asideOf(cluster), progress);
    }
  };
  return rebuild(operation, { config, progress, snapshot, placeFiles, launch: () => launchNode(progress) });
}

/** The restore of this backup that was cut short, if there is one and it may go on. */
async function resume(
  backup: BackupRecord,
  config: Config,
  options: RestoreOptions,
): Promise<Operation<RebuildIntent> | undefined> {
  const operation = await unfinishedRebuild();
  if (operation?.intent.kind !== 'restore' || operation.intent.takenAt !== backup.takenAt) {
    return undefined;
  }
  const { cluster, takeOver, lastKnown } = operation.intent;
  const wasIsolated = cluster.id !== backup.cluster.id;
  if (wasIsolated !== (options.mode === 'isolated')) {
    throw new Failure(`${wasIsolated ? 'a drill' : 'a real restore'} of this backup was cut short on this host`, {
      fix: `Finish it ${wasIsolated ? 'with' : 'without'} --isolated, or run "holdfast reset --local".`,
    });
  }
  // A former server may have come back since.
  if (!takeOver && !operation.hasBegun('launch')) {
    await askFormerNodes(backup, lastKnown, config, options);
  }
  return operation;
}

/** Everything that can be refused, or fetched, before the host's own data is touched. */
async function prepare(
  backup: BackupRecord,
  snapshotBytes: number,
  config: Config,
  options: RestoreOptions,
): Promise<RebuildIntent> {
  const { progress, ignore, mode } = options;
  const [node, current] = await Promise.all([nodeFile.read(), clusterFile.read()]);
  const lastKnown = [...((await membersFile.read().catch(() => undefined))?.members ?? [])];
  requireFitHost(backup, node, current, mode);
  const name = node?.name ?? chooseName(config);
  requireFit(config, backup.cluster, name);
  const own = lastKnown.find((member) => member.name === name);
  // A rotation of the authorities gives each server a new node key.
  const isRekeyed = (member: Member): boolean =>
    identityOf(member) === own?.firstKey && member.publicKey !== own.publicKey;
  const members = mode === 'isolated' ? [] : backup.members.map((member) => (own && isRekeyed(member) ? own : member));
  if (members.some((member) => member.name === name && member.role === 'worker')) {
    throw new Failure(`the backup has a worker named ${name}`, {
      fix: 'Give this host another node.name in its config.',
    });
  }
  const survey = await askFormerNodes(backup, lastKnown, config, options);
  const peers = members.map((member) => member.address);
  const address = node?.address ?? (await chooseAddress(config, backup.cluster, peers));
  await requireRoom(dataPlacesOf(config).etcd, snapshotBytes, 'the restored data');
  if (!node) {
    progress.step('Checking this host');
    const resuming = await exists(paths.journal);
    await requirePreflight(
      { role: 'server', config, cluster: backup.cluster, ignore, resuming, restoring: true },
      progress,
    );
  }
  const secrets = await readHostSecrets();
  const underWay = (await rotationUnderWay().catch(() => undefined))?.kinds ?? [];
  const oldKeys = judgeKeys(backup, current && secrets && { secrets, cluster: current, underWay }, survey);
  if (mode !== 'isolated') {
    if (oldKeys.live.length > 0) {
      progress.warn(`this makes old keys live again: ${oldKeys.live.join(', ')}`);
    }
    const age = `${backup.takenOn}'s backup of ${backup.takenAt}`;
    const others = [...lastKnown, ...survey.servers, ...members].filter(
      (member) => member.role === 'server' && member.name !== node?.name && member.address !== address,
    );
    await options.confirm(`Put the cluster back to ${age}? ${describeRetired(survey, others)}`);
  }
  if (!node) {
    await recordFootprint();
  }
  const versions = await ensureComponents(
    { ...config.components, versions: backup.versions },
    { progress, proxy: config.proxy },
  );
  const key = await ownKey();
  const groups = new Set([...survey.revoked, ...(await readDeniedGroups())]);
  groups.delete(key === undefined ? '' : keyGroupOf(key));
  const holderOf = (group: string): Member | undefined =>
    members.find(({ publicKey }) => keyGroupOf(publicKey) === group);
  const epoch = nextEpoch([backup.cluster.epoch, current?.epoch ?? 0, survey.epoch]);
  return {
    kind: 'restore',
    takenAt: backup.takenAt,
    name,
    address,
    versions,
    // The gossip keys that a server has now are the ones that the workers have.
    cluster: {
      ...(mode === 'isolated'
        ? drillOf(backup.cluster)
        : recordWith(oldKeys, current ?? backup.cluster, backup.cluster)),
      epoch,
    },
    members: members.filter(({ role, publicKey }) => role === 'server' || !groups.has(keyGroupOf(publicKey))),
    lastKnown: mode === 'isolated' ? [] : lastKnown,
    strangers: survey.servers.filter(({ publicKey }) => publicKey !== key),
    revoked: [...groups].map((group) => ({ group, name: holderOf(group)?.name })),
    takeOver: mode === 'take-over',
    marked: true,
    oldKeys: mode === 'isolated' ? undefined : oldKeys,
    rekeyed: backup.members.some(isRekeyed),
    requestedBy: currentUser(),
  };
}

export function requireFitHost(
  backup: { readonly cluster: Pick<ClusterRecord, 'id'> },
  node: Pick<NodeRecord, 'name' | 'role'> | undefined,
  current: Pick<ClusterRecord, 'id' | 'drillOf'> | undefined,
  mode: RestoreOptions['mode'],
): void {
  if (current?.drillOf !== undefined && current.id !== backup.cluster.id) {
    throw new Failure('this host runs a drill', { fix: 'Run "holdfast reset" here first.' });
  }
  if (current && mode === 'isolated') {
    throw new Failure('this host is part of a cluster, and a drill needs a blank one', { fix: 'Use a spare host.' });
  }
  const fix = 'Restore on a blank host, or on a server of the cluster that the backup is of.';
  if (current && current.id !== backup.cluster.id) {
    throw new Failure(
      `this host belongs to another cluster than the backup (${current.id}, not ${backup.cluster.id})`,
      { fix },
    );
  }
  if (node?.role === 'worker') {
    throw new Failure(`${node.name} is a worker`, { fix });
  }
}

/** Gossip, greetings and notices all go by the id, so to every node of production this is some other cluster. */
function drillOf(cluster: ClusterRecord): ClusterRecord {
  const gossipKeys = [randomBytes(32).toString('base64')];
  return {
    ...cluster,
    id: randomBytes(8).toString('hex'),
    drillOf: cluster.id,
    gossipKeys,
    gossipVersion: 0,
    succession: undefined,
    exposed: undefined,
  };
}

/** Refuses while a former server answers, unless told to take over. A drill asks nobody. */
async function askFormerNodes(
  backup: BackupRecord,
  lastKnown: readonly Member[],
  config: Config,
  { mode, progress }: RestoreOptions,
): Promise<Survey> {
  if (mode === 'isolated') {
    return { live: [], servers: [], epoch: 0, revoked: [], distrusting: [] };
  }
  progress.step('Asking whether a former server still runs');
  const authority = laterAuthority(backup.secrets, await readHostSecrets());
  const hosts = [...lastKnown, ...backup.members, ...(await seedHosts(config))];
  const survey = await surveyCluster(backup.cluster.id, authority, hosts);
  requireMayTakeOver(survey, mode);
  if (survey.distrusting.length > 0) {
    progress.warn(
      `${someOf(survey.distrusting)} trust a later authority than this backup has, and will not follow by themselves. ` +
        'They would if you restored on a server of the cluster, or restored a newer backup here first.',
    );
  }
  return survey;
}

export function requireMayTakeOver(survey: Pick<Survey, 'live'>, mode: RestoreOptions['mode']): void {
  if (survey.live.length > 0 && mode !== 'take-over') {
    const answer = survey.live.length > 1 ? 'answer' : 'answers';
    throw new Failure(`the cluster is still running: ${describeLive(survey)} ${answer}`, {
      fix:
        'To try the backup on a spare host, pass --isolated. To retire those servers, and undo on every node all ' +
        'that happened after the backup, pass --take-over.',
    });
  }
}
