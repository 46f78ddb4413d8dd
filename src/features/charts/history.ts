// Helm keeps a Secret for each revision of a release, and its labels say enough that no Helm need run to read them.
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { KubernetesObject } from '../../base/clients/kubernetes-types.ts';
import { MINUTE, SECOND } from '../../base/time.ts';

export interface Revision {
  readonly secret: string;
  readonly number: number;
  readonly status: string;
  readonly changedAt: number;
}

/** How long somebody else's Helm may leave a release pending before it counts as dead. */
const OTHERS_TURN = 30 * MINUTE;

/** Oldest first. */
export async function historyOf(
  api: Kubernetes,
  namespace: string,
  release: string,
  signal: AbortSignal,
): Promise<Revision[]> {
  const records = await api.list<KubernetesObject>(`/api/v1/namespaces/${namespace}/secrets`, {
    labelSelector: `owner=helm,name=${release}`,
    headers: { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' },
    signal,
  });
  return records
    .map(({ metadata: { name, labels = {}, creationTimestamp = '' } }) => ({
      secret: name,
      number: Number(labels.version),
      status: labels.status ?? '',
      changedAt: Number(labels.modifiedAt) * SECOND || Date.parse(creationTimestamp),
    }))
    .sort((one, other) => one.number - other.number);
}

export function isInstalled(history: readonly Revision[]): boolean {
  return history.length > 0 && history.at(-1)?.status !== 'uninstalled';
}

/**
 * The records that stand in the way of the next run, or "busy" while another's Helm may be at work. Dropping a record
 * deletes nothing of the release: Helm takes its objects up again by their annotations.
 */
export function recordsToDrop(
  history: readonly Revision[],
  wasInterrupted: boolean,
  now: number,
): readonly Revision[] | 'busy' {
  const last = history.at(-1);
  const isOpen = last !== undefined && /^(pending-|uninstalling)/.test(last.status);
  if (isOpen && !wasInterrupted && now - last.changedAt < OTHERS_TURN) {
    return 'busy';
  }
  // What never worked is installed afresh, so that the hooks of an install run.
  const everWorked = history.some(({ status }) => ['deployed', 'superseded', 'uninstalled'].includes(status));
  if (!everWorked || last?.status === 'uninstalling') {
    return history;
  }
  return isOpen ? [last] : [];
}
