import { fileURLToPath } from 'node:url';
import { messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { loop, type Task, Trigger, Watched } from '../../base/tasks.ts';
import { HOUR, SECOND, sleep } from '../../base/time.ts';
import { dataPlacesOf } from '../../model/places.ts';
import { nodeApi } from '../../runtime/clients.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { handle } from '../../runtime/routes/route.ts';
import { recordBoots } from './boots.ts';
import { updateDaemonUnit } from './daemon-unit.ts';
import { mendDamage } from './damage/mend.ts';
import { heartbeat } from './heartbeat.ts';
import { followMaintenance, readMaintenance } from './maintenance.ts';
import { describingPrograms } from './programs.ts';
import { look, rereadMaintenance } from './routes.ts';
import { followPrecedence } from './runtime/precedence.ts';
import { OWN_RUNTIME } from './runtime/processes.ts';
import { Reporter } from './runtime/reporter.ts';
import { armShutdown } from './runtime/shutdown.ts';
import { RuntimeWatchdog } from './runtime/watchdog.ts';
import type { HealthStatus } from './status.ts';
import { Supervisor } from './supervisor.ts';
import { watchStanding } from './watch-standing.ts';

export interface HealthService {
  /** Takes a fresh look at what is otherwise polled slowly, for half a second at most. */
  look(): Promise<void>;
  /** What `problemsIn` judges by. */
  status(): HealthStatus;
}

export async function start(context: NodeContext): Promise<Part<HealthService>> {
  // A file that cannot be read must not keep the daemon from starting; the loop that follows the file reports it.
  const maintenance = new Watched(await readMaintenance().catch(() => undefined));
  const maintenanceChanged = new Trigger();
  const supervisor = new Supervisor(context.programs, maintenance, () => dataPlacesOf(context.config.value).etcd);
  const kubeletReady = new Watched(false);
  supervisor.states.subscribe(() => {
    context.states.set(supervisor.states.value);
    const ready = supervisor.states.value.filter(({ phase }) => phase === 'ready').map(({ name }) => name);
    if (ready.join() !== [...context.ready.value].join()) {
      context.ready.set(new Set(ready));
    }
    kubeletReady.set(ready.includes('kubelet'));
  });
  // The kubelet's credential may write this Node's status and no other's.
  const kubeletApi = nodeApi('kubelet-client');
  const reporter = new Reporter(kubeletApi, context.node.value.name);
  const standing = watchStanding(context, kubeletApi);
  const watchdog = new RuntimeWatchdog({
    runtimeReady: () => context.ready.value.has('containerd'),
    place: OWN_RUNTIME,
    isHeldBack: async () => maintenance.value !== undefined,
    announce: (...event) => reporter.announce(...event),
  });
  const status = () => ({ lostContainers: watchdog.lost.value, maintenance: maintenance.value });
  return {
    tasks: [
      describingPrograms(context),
      () => updateDaemonUnit().catch((error: unknown) => log.warn(messageOf(error))),
      ...heartbeat(),
      recordBoots(context.node),
      followMaintenance(maintenance, maintenanceChanged),
      supervisor.run,
      watchdog.run,
      reporter.task(watchdog.lost, kubeletReady),
      stopPodsAtShutdown(kubeletReady),
      followPrecedence(kubeletApi, watchdog.pods),
      ...standing.tasks,
      mendDamage({ states: supervisor.states, config: context.config, maintenance, problems: context.problems }),
    ],
    handlers: [
      handle(look, () => standing.look().then(() => ({}))),
      handle(rereadMaintenance, async () => {
        maintenance.set(await readMaintenance());
        maintenanceChanged.fire();
        return {};
      }),
    ],
    service: {
      look: standing.look,
      status: () => ({ programs: context.states.value, problems: context.problems.list, ...status() }),
    },
    status,
  };
}

function stopPodsAtShutdown(kubeletReady: Watched<boolean>): Task {
  // The bundle's files lie in one folder.
  const command = [process.execPath, fileURLToPath(new URL('cli.js', import.meta.url)), 'stop-pods', '--at-shutdown'];
  return loop({ name: 'shutdown unit', interval: HOUR, on: [kubeletReady] }, async (signal) => {
    if (kubeletReady.value) {
      // It makes systemd reload, which would hold up the programs that are starting now.
      await sleep(3 * SECOND, signal);
      await armShutdown(command, signal);
    }
  });
}
