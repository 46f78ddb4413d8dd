import { stat } from 'node:fs/promises';
import { Failure } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import type { Progress } from '../../base/progress.ts';
import { SECOND } from '../../base/time.ts';
import type { Config } from '../../model/config/schema.ts';
import { dataPlacesOf } from '../../model/places.ts';
import { nodeApi } from '../../runtime/clients.ts';
import { configInForce } from '../../runtime/config/in-force.ts';
import { currentUser } from '../../runtime/events.ts';
import { withHostLock } from '../../runtime/host-lock.ts';
import { membersFile } from '../../runtime/members.ts';
import { readState } from '../../runtime/state.ts';
import { requireRoom } from '../backups/room.ts';
import { launchNode } from '../enrolment/launch.ts';
import { databaseOf, findFlaw } from '../etcd/data/inspect.ts';
import { readMemberRecord } from '../etcd/data/record.ts';
import { localEtcd } from '../etcd/report.ts';
import { nextEpoch, RETIRED_FIX } from './epoch.ts';
import { type Rebuilt, rebuild } from './rebuild.ts';
import type { RebuildIntent } from './rebuild-journal.ts';
import { requireBestSurvivor } from './survivors.ts';
import { beginRebuild, unfinishedRebuild } from './unfinished.ts';

type Confirm = (question: string) => Promise<void>;

/** Makes this server, with the data that it has, the only server of a cluster that has lost its quorum. */
export function recoverQuorum(progress: Progress, confirm: Confirm): Promise<Rebuilt> {
  return withHostLock('recover', async () => {
    const config = await configInForce();
    const unfinished = await unfinishedRebuild();
    if (unfinished?.intent.kind === 'restore') {
      throw new Failure('a restore was cut short on this host', { fix: 'Run "holdfast restore" again.' });
    }
    const operation = unfinished ?? (await beginRebuild(await prepare(config, progress, confirm)));
    return rebuild(operation, { config, progress, launch: () => launchNode(progress) });
  });
}

async function prepare(config: Config, progress: Progress, confirm: Confirm): Promise<RebuildIntent> {
  const { node, cluster } = await readState('server');
  if (node.retired !== undefined) {
    throw new Failure(`${node.name} no longer belongs to the cluster: ${node.retired}`, { fix: RETIRED_FIX });
  }
  const fromBackup = 'Recover on another server, or run "holdfast restore FILE".';
  const places = dataPlacesOf(config);
  if (!(await exists(databaseOf(places)))) {
    throw new Failure(`${node.name} has no etcd data in ${places.etcd}`, { fix: fromBackup });
  }
  const flaw = await findFlaw(places, await readMemberRecord({ node, cluster }));
  if (flaw?.kind === 'foreign') {
    throw new Failure(`this is not ${node.name}'s data: ${flaw.detail}`, { fix: fromBackup });
  }
  if (flaw?.kind === 'damaged' && flaw.detail.includes(databaseOf(places))) {
    throw new Failure(`${node.name}'s data is damaged: ${flaw.detail}`, { fix: fromBackup });
  }
  progress.step('Making sure that the quorum is lost');
  const timeout = 3 * SECOND;
  const etcd = await localEtcd(timeout);
  // The API is asked too, since the other servers may have a quorum without this one.
  const [quorum, api, status] = await Promise.allSettled([
    etcd.confirmQuorum(),
    nodeApi().get('/api/v1/namespaces/kube-system', { timeout }),
    etcd.status(),
  ]);
  if (quorum.status === 'fulfilled' || api.status === 'fulfilled') {
    throw new Failure('the cluster has its quorum, so there is nothing to recover', {
      fix: 'To drop a dead server, run "holdfast node remove NAME".',
    });
  }
  if (status.status === 'fulfilled' && status.value.isLearner) {
    throw new Failure(`${node.name} had not finished joining, so its data may be incomplete`, { fix: fromBackup });
  }
  const members = [...((await membersFile.read())?.members ?? [])];
  progress.step('Comparing the surviving servers');
  await requireBestSurvivor({ node, cluster }, members, places);
  await requireRoom(places.etcd, (await stat(databaseOf(places))).size, 'the recovered data');
  const others = members.filter(({ role, name }) => role === 'server' && name !== node.name).map(({ name }) => name);
  const loss =
    others.length > 0 ? ` Whatever only ${others.join(' and ')} had is lost, and they will have to join again.` : '';
  if (flaw) {
    progress.warn(`${node.name}'s data is in doubt: ${flaw.detail}`);
  }
  await confirm(`Make ${node.name} the only server?${loss}`);
  return {
    kind: 'recovery',
    takenAt: new Date().toISOString(),
    name: node.name,
    address: node.address,
    versions: node.versions,
    cluster: { ...cluster, epoch: nextEpoch([cluster.epoch]) },
    members,
    lastKnown: members,
    marked: true,
    requestedBy: currentUser(),
  };
}
