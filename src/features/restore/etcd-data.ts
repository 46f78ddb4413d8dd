import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Etcd } from '../../base/clients/etcd.ts';
import { lastJournalLines, resetFailedUnits, showUnits } from '../../base/clients/systemd.ts';
import { runCommand } from '../../base/command.ts';
import { Failure, succeeds } from '../../base/errors.ts';
import { makeFolder, syncFolder } from '../../base/files.ts';
import { withLock } from '../../base/lock.ts';
import { waitFor } from '../../base/retry.ts';
import { HOUR, MINUTE, SECOND } from '../../base/time.ts';
import { etcdPeerUrl } from '../../model/names.ts';
import { paths } from '../../model/paths.ts';
import { ports } from '../../model/ports.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import type { ClusterRecord } from '../../runtime/state.ts';
import type { Installed } from '../../runtime/store/installed.ts';
import { compareVersions } from '../../runtime/store/versions.ts';
import { stopUnits } from '../../runtime/units.ts';
import { hasLogApart, memberDataOf, moveLog } from '../backups/set-aside.ts';
import type { EtcdPlaces } from '../etcd/data/inspect.ts';
import { ETCD_URL } from '../etcd/program.ts';
import { localEtcd } from '../etcd/report.ts';

export const EDITOR_UNIT = 'holdfast-etcd-restore.service';
const TOOL_LOCK = paths.journal;
/** etcd's restore resolves the peer's name, which only the daemon puts in the hosts file. So the name comes later. */
const LOOPBACK_PEER = `https://127.0.0.1:${ports.etcdPeer}`;
// Before 3.6, etcd's programs refuse to run on arm64 unless told that they may.
const ARM_CONSENT = 'ETCD_UNSUPPORTED_ARCH=arm64';

export interface EtcdDataPlan {
  readonly installed: Installed;
  readonly cluster: ClusterRecord;
  readonly name: string;
  /** A snapshot, or a member's own database file, which has no checksum at its end. */
  readonly source: { readonly path: string; readonly isSnapshot: boolean };
  readonly takenAt: string;
  readonly places: EtcdPlaces;
  /** Changes the data while an etcd serves it that no API server uses. */
  edit(): Promise<void>;
}

function restoreTool(installed: Installed): string[] {
  if (installed.has('etcdutl')) {
    return [installed.binary('etcdutl'), 'snapshot', 'restore'];
  }
  if (compareVersions(installed.versions.etcd, '3.6.0-0') >= 0) {
    throw new Failure(`etcd ${installed.versions.etcd} is in the store without etcdutl, which alone can restore it`, {
      fix: "Remove that version's folder from the store, and fetch it from a source that has etcdutl.",
    });
  }
  return [installed.binary('etcdctl'), 'snapshot', 'restore'];
}

export async function canBumpRevision(installed: Installed): Promise<boolean> {
  return (await runCommand([...restoreTool(installed), '--help'])).includes('--bump-revision');
}

/**
 * More revisions than any cluster can have written since the backup. It grows with time, so that a second restore of
 * one backup also lands beyond the first.
 */
export function revisionBump(takenAt: string, now: number = Date.now()): number {
  return 1_000_000_000 + Math.round((100_000 * Math.max(0, now - Date.parse(takenAt))) / SECOND);
}

/** Makes etcd's data folder for a cluster of this one member. The folder appears only when it is finished. */
export async function rebuildEtcdData(plan: EtcdDataPlan): Promise<void> {
  const { installed, cluster, name, source, places } = plan;
  const unfinished = join(places.etcd, 'restoring');
  await stopUnits([EDITOR_UNIT]);
  await makeFolder(places.etcd, 0o700);
  // The tool outlives a holdfast that is killed, so it runs under a lock, and the next run waits for that.
  await withLock(TOOL_LOCK, { what: "an earlier restore of etcd's data", wait: HOUR }, () =>
    rm(unfinished, { recursive: true, force: true }),
  );
  const bump = [`--bump-revision=${revisionBump(plan.takenAt)}`, '--mark-compacted'];
  const flags = [
    `--name=${name}`,
    `--data-dir=${unfinished}`,
    `--initial-cluster=${name}=${LOOPBACK_PEER}`,
    `--initial-advertise-peer-urls=${LOOPBACK_PEER}`,
    // A new token gives a new cluster id, so etcd itself refuses the members of an older epoch.
    `--initial-cluster-token=${cluster.id}-${cluster.epoch}`,
    `--skip-hash-check=${!source.isSnapshot}`,
    ...((await canBumpRevision(installed)) ? bump : []),
  ];
  await runCommand(['flock', TOOL_LOCK, ...restoreTool(installed), source.path, ...flags], { timeout: HOUR });
  try {
    const etcd = await startEditor(installed, name, unfinished);
    await etcd.updatePeerUrl((await etcd.status()).memberId, etcdPeerUrl(cluster, name));
    // Alarms are part of the data, and name members that no longer exist.
    for (const alarm of await etcd.alarms()) {
      await etcd.disarm(alarm);
    }
    await plan.edit();
  } finally {
    await stopUnits([EDITOR_UNIT]);
    await resetFailedUnits([EDITOR_UNIT]);
  }
  if (hasLogApart(places)) {
    await moveLog(join(unfinished, 'member/wal'), places.etcdLog);
  }
  await rename(join(unfinished, 'member'), memberDataOf(places));
  await rm(unfinished, { recursive: true });
  await syncFolder(places.etcd);
}

/** Runs etcd on the new data with no API server, as a unit so that a later run can stop it if this one is killed. */
async function startEditor(installed: Installed, name: string, unfinished: string): Promise<Etcd> {
  const leaf = pkiFiles.leaf('etcd-member');
  const authority = pkiFiles.authority('etcd');
  const flags = [
    `--name=${name}`,
    `--data-dir=${unfinished}`,
    `--listen-client-urls=${ETCD_URL}`,
    `--advertise-client-urls=${ETCD_URL}`,
    `--listen-peer-urls=${LOOPBACK_PEER}`,
    // With no other member to hear from, there is no reason to wait before the election.
    '--heartbeat-interval=10',
    '--election-timeout=100',
    // The data may be over the default quota.
    '--quota-backend-bytes=-1',
    ...['', 'peer-'].flatMap((side) => [
      `--${side}cert-file=${leaf}`,
      `--${side}key-file=${leaf}`,
      `--${side}trusted-ca-file=${authority}`,
      `--${side}client-cert-auth`,
    ]),
  ];
  const environment = process.arch === 'arm64' ? [`--setenv=${ARM_CONSENT}`] : [];
  await resetFailedUnits([EDITOR_UNIT]);
  await runCommand([
    'systemd-run',
    '--quiet',
    `--unit=${EDITOR_UNIT}`,
    ...environment,
    installed.binary('etcd'),
    ...flags,
  ]);
  const etcd = await localEtcd();
  await waitFor({ what: 'etcd to open the restored data', timeout: 10 * MINUTE }, async () => {
    const [unit] = await showUnits([EDITOR_UNIT]);
    if (unit?.active === 'failed' || unit?.active === 'inactive') {
      const said = await lastJournalLines({ unit: EDITOR_UNIT, lines: 10 });
      throw new Failure(`etcd cannot open the restored data:\n${said.join('\n')}`);
    }
    return succeeds(etcd.confirmQuorum());
  });
  return etcd;
}
