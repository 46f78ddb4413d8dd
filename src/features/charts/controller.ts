import { chmod, mkdir, rm } from 'node:fs/promises';
import { hasStatus } from '../../base/clients/kubernetes.ts';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { loop, runTasks, type Task, Trigger } from '../../base/tasks.ts';
import { MINUTE, monotonic, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { CHART_CONFIGS_PATH, chartKey, type HelmObject } from '../manifests/charts.ts';
import { tendChart, WORK_FOLDER } from './tend.ts';

/** More than one, so that a slow hook holds up no other chart. */
const AT_ONCE = 3;

/** A former leader that is frozen has its Helm running until systemd's watchdog ends them both. */
const HANDOVER = 30 * SECOND;

/** Tends each chart when it or its config changes, and again when it asks to be. */
export function controller(context: NodeContext, charts: Mirror<HelmObject>): Task {
  const configs = new Mirror<HelmObject>(context.api, {
    path: CHART_CONFIGS_PATH,
    key: chartKey,
    project: ({ metadata: { name, uid, generation } }) => ({ metadata: { name, uid, generation } }),
  });
  const running = new Map<string, Promise<void>>();
  const next = new Map<string, { readonly seen: string; readonly at: number }>();
  const since = monotonic();
  const ended = new Trigger();

  const dispatch = loop({ name: 'charts', interval: MINUTE, on: [charts, configs, ended] }, async (signal) => {
    if (!charts.synced) {
      return undefined;
    }
    for (const key of [...next.keys()].filter((each) => !charts.items.has(each))) {
      next.delete(key);
    }
    for (const [key, chart] of charts.items) {
      const seen = JSON.stringify([chart.metadata.resourceVersion, configs.items.get(key)]);
      const last = next.get(key);
      const { state, server } = chart.status ?? {};
      if (state === 'Running' && server !== context.node.value.name && monotonic() < since + HANDOVER) {
        next.set(key, { seen, at: since + HANDOVER });
      } else if (running.size < AT_ONCE && !running.has(key) && (last?.seen !== seen || last.at <= monotonic())) {
        const tending = tendChart(context, chart, signal).catch((error: unknown) => {
          // A conflict means that the watch is about to bring a newer chart.
          if (!signal.aborted && !hasStatus(error, 404, 409)) {
            log.warn(`chart ${key}: ${messageOf(error)}`);
          }
          return 5 * SECOND;
        });
        const done = tending.then((pause) => {
          next.set(key, { seen, at: monotonic() + pause });
          running.delete(key);
          ended.fire();
        });
        running.set(key, done);
      }
    }
    const pauses = [...next].filter(([key]) => !running.has(key)).map(([, { at }]) => at - monotonic());
    return Math.max(SECOND, Math.min(MINUTE, ...pauses));
  });

  return async (signal) => {
    // A daemon that was killed has left credentials there.
    const clear = (): Promise<void> => rm(WORK_FOLDER, { recursive: true, force: true });
    await clear();
    await mkdir(WORK_FOLDER);
    await chmod(WORK_FOLDER, 0o711);
    try {
      await runTasks(signal, [configs.run, dispatch]);
    } finally {
      await Promise.all(running.values());
      await clear();
    }
  };
}
