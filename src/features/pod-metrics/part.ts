import { messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { type Task, untilAborted } from '../../base/tasks.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { whileTrue } from '../../runtime/when.ts';
import { Registration } from './registration.ts';
import { metricsServer } from './server.ts';

/** Every server answers for metrics.k8s.io, and keeps it registered with those that do. */
export async function start(context: NodeContext): Promise<Part> {
  const { node, ready, leading } = context;
  const registration = new Registration(context);
  const hasApi = (): boolean => ready.value.has('kube-apiserver') && node.value.registered && !node.value.retired;
  // The daemon may stay away, or give way to a release that does not answer.
  const withdrawAtExit: Task = async (signal) => {
    await untilAborted(signal);
    if (hasApi()) {
      await registration.withdraw().catch((error: unknown) => log.warn(`pod metrics: ${messageOf(error)}`));
    }
  };
  return {
    tasks: [
      withdrawAtExit,
      whileTrue([ready, node], hasApi, registration.run),
      whileTrue([ready, node, leading], () => hasApi() && leading.value, registration.watch),
    ],
    aggregatedApi: metricsServer(context.api, () => registration.isWilling()),
    addOns: [{ describe: () => registration.describe(), check: async () => (hasApi() ? registration.check() : []) }],
  };
}
