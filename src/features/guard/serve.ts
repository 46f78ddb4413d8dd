// The guard as a service: the daemon's socket and metrics port, in front of its wards.
import { notifySystemd } from '../../base/clients/systemd.ts';
import { makeFolder } from '../../base/files.ts';
import { withLock } from '../../base/lock.ts';
import { type Family, gauge } from '../../base/prometheus.ts';
import { runTasks, Trigger } from '../../base/tasks.ts';
import { paths } from '../../model/paths.ts';
import { status } from '../../runtime/routes/common.ts';
import { serveLocally } from '../../runtime/routes/local-server.ts';
import { handle } from '../../runtime/routes/route.ts';
import { heartbeat } from '../health/heartbeat.ts';
import { followMaintenance, readMaintenance } from '../health/maintenance.ts';
import { metrics as healthMetrics } from '../health/metrics.ts';
import { look, rereadMaintenance } from '../health/routes.ts';
import { metrics as nodeMetrics } from '../monitoring/metrics.ts';
import { serveMetrics } from '../monitoring/scrape-server.ts';
import { Guard } from './guard.ts';

export interface GuardOptions {
  readonly reportOnly: boolean;
  readonly metricsAddress: string;
}

async function metricsOf(guard: Guard): Promise<Family[]> {
  const suspended = await guard.look();
  const ofNode = (await nodeMetrics(guard)).filter(({ name }) => name !== 'leading' && name !== 'config_valid');
  const labels = { distribution: guard.site()?.layout.distribution ?? '', report_only: String(guard.reportOnly) };
  return [
    ...ofNode,
    ...(await healthMetrics(guard)),
    gauge('guard_info', 'What the guard has found, and its mode.', [[labels, 1]]),
    gauge(
      'guard_standing_back',
      'Whether an upgrade or maintenance keeps the guard from mending.',
      suspended !== undefined,
    ),
  ];
}

export async function runGuard({ reportOnly, metricsAddress }: GuardOptions, signal: AbortSignal): Promise<void> {
  await makeFolder(paths.run, 0o711);
  await withLock(`${paths.run}/daemon.lock`, { what: 'a holdfast daemon or another guard' }, async () => {
    const guard = new Guard(reportOnly);
    const maintenanceChanged = new Trigger();
    // A file that cannot be read must not keep the guard from starting; the loop that follows the file reports it.
    guard.maintenance.set(await readMaintenance().catch(() => undefined));
    await guard.survey();
    const handlers = [
      handle(status, async () => guard.status()),
      handle(look, () => guard.look().then(() => ({}))),
      handle(rereadMaintenance, async () => {
        guard.maintenance.set(await readMaintenance());
        maintenanceChanged.fire();
        return {};
      }),
    ];
    await runTasks(signal, [
      ...heartbeat(),
      followMaintenance(guard.maintenance, maintenanceChanged),
      ...guard.tasks,
      serveMetrics(
        () => metricsOf(guard),
        () => metricsAddress,
      ),
      serveLocally(handlers, () => notifySystemd('READY=1')),
    ]);
  });
}
