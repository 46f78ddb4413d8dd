// The order in which pods stop. The runtime does not know it, and the API may be down by then, so it is noted beforehand.
import { join } from 'node:path';
import * as z from 'zod';
import type { PodName } from '../../../base/clients/cri.ts';
import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import { mapAtMost } from '../../../base/concurrency.ts';
import { messageOf } from '../../../base/errors.ts';
import { log } from '../../../base/log.ts';
import { loop, type Task, type Watched } from '../../../base/tasks.ts';
import { HOUR, MINUTE, SECOND } from '../../../base/time.ts';
import { healthPaths } from '../../../model/program-state.ts';
import { storedFile } from '../../../runtime/stored.ts';

/** The most that a pod gets at a shutdown, hooks included. */
export const GRACE_LIMITS = { ordinary: 2 * MINUTE, critical: MINUTE } as const;

/** That of system-cluster-critical. A user's own class cannot reach it. */
const CRITICAL_PRIORITY = 2_000_000_000;
const AT_ONCE = 4;

const precedence = z.object({
  uid: z.string(),
  critical: z.boolean(),
  /** In the order in which they start. */
  sidecars: z.array(z.string()),
});
export type Precedence = z.infer<typeof precedence>;

const file = storedFile(join(healthPaths.history, 'pods.json'), z.object({ pods: z.array(precedence) }));

interface PodSpec {
  readonly priority?: number;
  readonly initContainers?: readonly { readonly name: string; readonly restartPolicy?: string }[];
}

export function precedenceOf(uid: string, { priority = 0, initContainers = [] }: PodSpec): Precedence {
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always').map(({ name }) => name);
  return { uid, critical: priority >= CRITICAL_PRIORITY, sidecars };
}

/** What was noted of these pods, and what the API tells of the others before `signal` ends the asking. It never throws. */
export async function learnPrecedence(
  api: Kubernetes,
  pods: readonly PodName[],
  signal: AbortSignal,
): Promise<Precedence[]> {
  const noted = (await file.read().catch(() => undefined))?.pods ?? [];
  const found = await mapAtMost(AT_ONCE, pods, async ({ uid, namespace, name }) => {
    const ask = (): Promise<Precedence | undefined> =>
      api.get<{ spec: PodSpec }>(`/api/v1/namespaces/${namespace}/pods/${name}`, { signal }).then(
        ({ spec }) => precedenceOf(uid, spec),
        () => undefined,
      );
    return noted.find((entry) => entry.uid === uid) ?? (signal.aborted ? undefined : await ask());
  });
  return found.filter((entry) => entry !== undefined);
}

/** Asks for each pod once, since neither its priority nor its sidecars can change. */
export function followPrecedence(api: Kubernetes, pods: Watched<readonly PodName[]>): Task {
  return loop({ name: 'order of pods', interval: HOUR, on: [pods] }, async (signal) => {
    const wanted = pods.value;
    // The list is empty too before the first census, when the notes of an earlier daemon must stand.
    if (wanted.length === 0) {
      return undefined;
    }
    const known = await learnPrecedence(api, wanted, signal);
    await file.write({ pods: known }).catch((error: unknown) => log.warn(messageOf(error)));
    return known.length < wanted.length ? 30 * SECOND : undefined;
  });
}
