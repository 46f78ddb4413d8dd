import { createHash } from 'node:crypto';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { succeeds } from '../../base/errors.ts';

interface Subject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
  readonly uid?: string;
}

interface News {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

/**
 * Writes what "kubectl describe" shows. There is one Event for each object and text, which a repeat keeps from expiring.
 * It never fails: a namespace that is being deleted takes none.
 */
export async function postEvent(api: Kubernetes, subject: Subject, news: News, signal: AbortSignal): Promise<void> {
  const hash = createHash('sha256').update(news.message).digest('hex').slice(0, 16);
  const metadata = { name: `${subject.uid}.${hash}`, namespace: subject.namespace ?? 'default' };
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const event = {
    apiVersion: 'v1',
    kind: 'Event',
    metadata,
    involvedObject: subject,
    ...news,
    source: { component: 'holdfast' },
    firstTimestamp: now,
    lastTimestamp: now,
  };
  await succeeds(api.apply(`/api/v1/namespaces/${metadata.namespace}/events/${metadata.name}`, event, { signal }));
}
