import { mkdir, symlink } from 'node:fs/promises';
import { dirname } from 'node:path';
import { reloadSystemd, resetFailedUnits, showUnits } from '../../base/clients/systemd.ts';
import { messageOf, tolerate } from '../../base/errors.ts';
import { exists, linkDurably } from '../../base/files.ts';
import type { Progress } from '../../base/progress.ts';
import { MINUTE } from '../../base/time.ts';
import type { Config } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';
import { DAEMON_UNIT } from '../../model/program.ts';
import { VERSION } from '../../model/version.ts';
import { provideRootKubeconfig, ROOT_KUBECONFIG } from '../../runtime/pki/admin-kubeconfig.ts';
import { activateRelease, activeRelease, CURRENT_RELEASE, copyRelease, readRelease } from '../../runtime/release.ts';
import { callDaemon } from '../../runtime/routes/call-daemon.ts';
import { reload, status } from '../../runtime/routes/common.ts';
import { type NodeRecord, type NodeState, readState } from '../../runtime/state.ts';
import { compareVersions } from '../../runtime/store/versions.ts';
import { KUBECTL_LINK, linkKubectl } from '../components/kubectl-link.ts';
import { awaitTrial } from '../config/await-trial.ts';
import { awaitReady, restartDaemon } from '../health/await-ready.ts';
import { DAEMON_UNIT_PATH, writeDaemonUnit } from '../health/daemon-unit.ts';
import { giveHeadStart } from './head-start.ts';

/** How the release that the daemon is to run stands to this command's. */
type Release = 'just-activated' | 'same' | 'other';

/** Copies holdfast for `launchNewNode` while other work waits for the disk or a server. Neither outlasts the call. */
export async function copyReleaseDuring(work: Promise<unknown>): Promise<string> {
  const copying = copyRelease();
  await Promise.allSettled([work, copying]);
  await work;
  return copying;
}

/**
 * With a node's state on disk: starts the daemon, and returns when the Node is Ready. Safe to repeat. The node keeps its
 * release, since the holdfast that is installed on a host stays behind when the cluster is upgraded.
 */
export async function relaunchNode(progress: Progress): Promise<void> {
  const [state, active, own] = await Promise.all([readState(), activeRelease(), readRelease()]);
  if (active === undefined) {
    await activateRelease(await copyRelease());
    await startAndFollow(state, 'just-activated', progress);
    return;
  }
  if (active !== own.release) {
    progress.step(`This node keeps holdfast ${active}; "holdfast upgrade --self" changes that`);
  }
  await startAndFollow(state, active === own.release ? 'same' : 'other', progress);
}

/** The same for a node whose state this command has rewritten, and which so must run no earlier version than it. */
export async function launchNode(progress: Progress): Promise<void> {
  const version = (await activeRelease())?.replace(/-[0-9a-f]+$/, '');
  if (version === undefined || compareVersions(version, VERSION) >= 0) {
    await relaunchNode(progress);
    return;
  }
  await activateRelease(await copyRelease());
  await startAndFollow(await readState(), 'just-activated', progress);
}

/** The same, but sooner, for a node whose state has just been written and on which nothing runs yet. */
export async function launchNewNode(progress: Progress, config: Config, copiedRelease: string): Promise<void> {
  const [state] = await Promise.all([readState(), activateRelease(copiedRelease)]);
  const ended = new AbortController();
  const headStart = giveHeadStart(state, config, ended.signal);
  try {
    await headStart.beforeDaemon;
    await startAndFollow(state, 'just-activated', progress);
  } finally {
    ended.abort();
    await headStart.whole;
  }
}

async function startAndFollow(state: NodeState, release: Release, progress: Progress): Promise<void> {
  progress.step('Starting the holdfast daemon');
  await Promise.all([startDaemon(release), linkCommands(state.node, progress), offerKubeconfig(state, progress)]);
  await awaitReady(state, progress);
}

async function startDaemon(release: Release): Promise<void> {
  if (release !== 'other' || !(await exists(DAEMON_UNIT_PATH))) {
    await writeDaemonUnit();
  }
  // What "systemctl enable" does, made durable.
  await linkDurably(`${paths.units}/multi-user.target.wants/${DAEMON_UNIT}`, DAEMON_UNIT_PATH);
  const [unit] = await showUnits([DAEMON_UNIT]);
  // A reload takes a tenth of a second or more, and systemd reads a new unit without one.
  if (!unit?.loaded || unit.needsReload) {
    await reloadSystemd();
  }
  if (release !== 'just-activated' && unit?.active === 'active' && !(await hasCrashLoop())) {
    await callDaemon(reload, {});
    await awaitTrial();
    return;
  }
  await resetFailedUnits(unit?.active === 'failed' ? [DAEMON_UNIT] : []);
  await restartDaemon(unit?.pid);
}

/** The cause may have been mended since. A new daemon tries such a program at once, and counts only its new crashes. */
async function hasCrashLoop(): Promise<boolean> {
  const { programs } = await callDaemon(status, {}, { timeout: MINUTE });
  return programs.some(({ phase }) => phase === 'crash-looping');
}

async function offerKubeconfig({ node, cluster }: NodeState, progress: Progress): Promise<void> {
  const instead = `Set KUBECONFIG=${paths.adminKubeconfig}`;
  try {
    if (node.role === 'server' && !(await provideRootKubeconfig(cluster.clusterName))) {
      progress.warn(
        `${ROOT_KUBECONFIG} was left as it is, so root's kubectl points at another cluster than this one. ${instead}, or run "holdfast kubeconfig --merge --use".`,
      );
    }
  } catch (error) {
    progress.warn(`root's kubectl is not set up: ${messageOf(error)}. ${instead}.`);
  }
}

/** Conveniences, made only where nothing is yet and the folder can be written. */
async function linkCommands(node: NodeRecord, progress: Progress): Promise<void> {
  await linkKubectl(node);
  const links = [
    ['/usr/local/bin/holdfast', `${CURRENT_RELEASE}/bin/holdfast`],
    ['/usr/local/bin/kubectl', KUBECTL_LINK],
  ];
  for (const [link = '', target = ''] of links) {
    try {
      await mkdir(dirname(link), { recursive: true });
      await tolerate(symlink(target, link), 'EEXIST');
    } catch {
      progress.warn(`${dirname(link)} cannot be written; use ${target} in place of ${link}`);
    }
  }
  // On Rocky and Alma, sudo's secure_path leaves /usr/local/bin out.
  const isOffPath = process.env.SUDO_USER !== undefined && !process.env.PATH?.split(':').includes('/usr/local/bin');
  if (isOffPath && !(await exists('/usr/bin/holdfast'))) {
    progress.warn(
      'sudo does not look in /usr/local/bin on this host, so type "sudo /usr/local/bin/holdfast" for "sudo holdfast"',
    );
  }
}
