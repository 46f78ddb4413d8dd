import { Cri } from '../../../base/clients/cri.ts';
import { reloadSystemd, showUnits, startUnits } from '../../../base/clients/systemd.ts';
import { commandLine, renderUnit, UNIT_MARK } from '../../../base/clients/systemd-unit.ts';
import { messageOf } from '../../../base/errors.ts';
import { writeDurably } from '../../../base/files.ts';
import { formatDuration, MINUTE, monotonic, SECOND } from '../../../base/time.ts';
import { paths } from '../../../model/paths.ts';
import { unitOf } from '../../../model/program.ts';
import { recordEvent } from '../../../runtime/events.ts';
import { leaveFreezer, untilGone } from '../hang.ts';
import { signalProcess } from '../vitals.ts';
import { Census } from './census.ts';
import { GRACE_LIMITS } from './precedence.ts';
import { childrenOf, listShims, processesOf, type Shim } from './processes.ts';
import { wakeShim } from './remedies.ts';

export const PODS_UNIT = 'holdfast-pods.service';

/** Under /run, so that they last only as long as the boot in which a daemon ran. */
export const SHUTDOWN_FILES = {
  unit: `/run/systemd/system/${PODS_UNIT}`,
  scopes: '/run/systemd/system/cri-containerd-.scope.d/holdfast.conf',
} as const;

/** On top of the grace limits: for the sandboxes, and for a slow host. */
const MARGIN = MINUTE;

/** Has systemd run the command at shutdown, after the kubelet has stopped and while containerd still runs. */
export async function armShutdown(command: readonly string[], signal: AbortSignal): Promise<void> {
  // Pods may need the API while they stop. A unit that this node lacks is ignored.
  const programs = (['containerd', 'balancer', 'kube-apiserver'] as const).map(unitOf).join(' ');
  const limit = (GRACE_LIMITS.ordinary + GRACE_LIMITS.critical + MARGIN) / SECOND;
  const unit = renderUnit({
    description: 'Pods of this node, to be stopped gracefully at shutdown',
    command: ['/bin/true'],
    unit: { After: `network.target remote-fs.target dbus.service ${programs}`, Before: unitOf('kubelet') },
    service: { Type: 'oneshot', RemainAfterExit: 'yes', ExecStop: commandLine(command), TimeoutStopSec: limit },
  });
  // Each container is a scope, which systemd would otherwise signal at once and wait 90 seconds for.
  const scopes = `${UNIT_MARK}\n[Unit]\nBefore=${PODS_UNIT}\n`;
  const changes = [
    await writeDurably(SHUTDOWN_FILES.unit, unit, 0o644),
    await writeDurably(SHUTDOWN_FILES.scopes, scopes, 0o644),
  ];
  const [state] = await showUnits([PODS_UNIT], signal);
  if (changes.includes(true) || state?.active !== 'active' || state.needsReload) {
    await reloadSystemd();
    await startUnits([PODS_UNIT], { signal });
  }
}

/** Stops the pods in order, each with its hooks and grace, then leaves no pod process or shim for the shutdown to wait on. */
export async function stopPods(requestedBy: string): Promise<string> {
  const began = monotonic();
  const cri = new Cri(paths.containerdSocket);
  const census = new Census(cri);
  const problems: string[] = [];
  const shims = await listShims();
  // A hook runs through its pod's shim.
  await Promise.all(shims.map(wakeShim));
  const running = await census.take(new AbortController().signal).catch((error: unknown) => {
    problems.push(messageOf(error));
    return undefined;
  });
  if (running) {
    const { terminatePods } = await import('./terminate.ts');
    await terminatePods({ cri, counted: running, complain: (problem) => problems.push(problem) }, census.running);
    // This also gives back each pod's address, and lets its shim end by itself.
    const stops = shims.map(({ sandboxId }) => cri.stopSandbox(sandboxId, { timeout: 5 * SECOND }));
    for (const result of await Promise.allSettled(stops)) {
      problems.push(...(result.status === 'rejected' ? [messageOf(result.reason)] : []));
    }
  } else {
    await stopWithoutRuntime(shims);
  }
  const ids = [...shims.map((shim) => shim.sandboxId), ...census.running.map(({ id }) => id)];
  for (const target of [...(await processesOf(ids)), ...(await listShims())]) {
    signalProcess(target, 'SIGKILL');
    await leaveFreezer(target.pid);
  }
  cri.close();
  const message = `stopped ${shims.length} pods in ${formatDuration(monotonic() - began)}`;
  await recordEvent({ component: 'node', action: 'stopped-pods', message, evidence: problems, requestedBy });
  return message;
}

/** With the runtime down, each shim's children are its pod's containers. Their own grace periods are unknown. */
async function stopWithoutRuntime(shims: readonly Shim[]): Promise<void> {
  const containers = await childrenOf(shims);
  for (const container of containers) {
    signalProcess(container, 'SIGTERM');
  }
  await untilGone(containers, 30 * SECOND);
  for (const container of containers) {
    signalProcess(container, 'SIGKILL');
  }
}
