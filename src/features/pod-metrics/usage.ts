// From a kubelet's summary to the usage that is served. The summary has rates, and so the first question can be
// answered from one reading. The counters in /metrics/resource would need two, taken many seconds apart.
import * as z from 'zod';
import { MINUTE, SECOND } from '../../base/time.ts';

const amount = z
  .number()
  .min(0)
  .max(2 ** 64)
  .optional();
const time = z.string().nullish();
const stats = {
  startTime: time,
  cpu: z.object({ time, usageNanoCores: amount, usageCoreNanoSeconds: amount }).optional(),
  memory: z.object({ workingSetBytes: amount }).optional(),
};
const summarySchema = z.object({
  node: z.object(stats),
  pods: z
    .array(
      z.object({
        podRef: z.object({ uid: z.string() }),
        containers: z.array(z.object({ name: z.string().max(63), ...stats })).nullish(),
      }),
    )
    .nullish(),
});

type Stats = z.output<typeof summarySchema>['node'];

export interface Usage {
  readonly nanoCores: number;
  readonly bytes: number;
  /** The end and the length of the time over which the CPU's use is averaged, in milliseconds. */
  readonly at: number;
  readonly window: number;
}

export interface ContainerUsage extends Usage {
  readonly name: string;
}

export interface Sample {
  readonly node: Usage | undefined;
  /** By uid. */
  readonly pods: ReadonlyMap<string, readonly ContainerUsage[]>;
}

/** The kubelet does not say over what time a rate was taken. This is the interval of its housekeeping. */
const KUBELET_WINDOW = 10 * SECOND;

export function sampleOf(summary: unknown): Sample {
  const { node, pods } = summarySchema.parse(summary);
  const measured = new Map<string, ContainerUsage[]>();
  for (const { podRef, containers } of pods ?? []) {
    const usages = (containers ?? []).flatMap((container) => {
      const usage = usageOf(container);
      return usage ? [{ name: container.name, ...usage }] : [];
    });
    // An autoscaler would take a part of a pod's use for the whole.
    if (usages.length > 0 && usages.length === containers?.length) {
      measured.set(podRef.uid, usages);
    }
  }
  return { node: usageOf(node), pods: measured };
}

function usageOf({ startTime, cpu, memory }: Stats): Usage | undefined {
  const [at, bytes] = [Date.parse(cpu?.time ?? ''), memory?.workingSetBytes];
  // The kubelet gives zeros for a container that the runtime could not measure.
  if (!cpu || !bytes || Number.isNaN(at)) {
    return undefined;
  }
  if (cpu.usageNanoCores !== undefined) {
    return { nanoCores: cpu.usageNanoCores, bytes, at, window: KUBELET_WINDOW };
  }
  // A new container has no rate until the kubelet has looked twice. The times are cut off at the second.
  const window = Math.max(at - Date.parse(startTime ?? ''), 0) + SECOND;
  return cpu.usageCoreNanoSeconds !== undefined && window <= MINUTE
    ? { nanoCores: (cpu.usageCoreNanoSeconds * SECOND) / window, bytes, at, window }
    : undefined;
}
