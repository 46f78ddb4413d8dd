// Writes outcomes to the Services.

import { type Kubernetes, unlessMissing } from '../../base/clients/kubernetes.ts';
import { postEvent } from '../../runtime/objects/post-event.ts';
import { CONDITION, MANAGER, type Wish } from './services.ts';
import type { Outcome } from './situation.ts';

const NO_CONDITION = [{ type: CONDITION, $patch: 'delete' }];

function patchStatus(api: Kubernetes, key: string, patch: object, signal: AbortSignal): Promise<unknown> {
  const path = `/api/v1/namespaces/${key.replace('/', '/services/')}/status`;
  return unlessMissing(api.patch(path, patch, { type: 'strategic', query: { fieldManager: MANAGER }, signal }));
}

/** For a Service that is no longer a LoadBalancer. The API has dropped its addresses. */
export async function forget(api: Kubernetes, key: string, signal: AbortSignal): Promise<void> {
  await patchStatus(api, key, { status: { conditions: NO_CONDITION } }, signal);
}

/** With no outcome, it takes back what holdfast wrote. Fails with 409 if the Service has changed since it was judged. */
export async function publish(
  api: Kubernetes,
  wish: Wish,
  outcome: Outcome | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { key, uid, resourceVersion, condition } = wish;
  const metadata = { resourceVersion };
  if (!outcome) {
    const addresses = wish.servedBy ? {} : { loadBalancer: { ingress: null } };
    if (condition || (!wish.servedBy && wish.addresses.length > 0)) {
      await patchStatus(api, key, { metadata, status: { ...addresses, conditions: NO_CONDITION } }, signal);
    }
    return;
  }
  const { addresses, reason, message, warning } = outcome;
  const isNews = condition?.message !== message;
  if (!isNews && addresses.join() === wish.addresses.join()) {
    return;
  }
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const status = addresses.length > 0 && reason !== 'NoNode' && reason !== 'AddressInUse' ? 'True' : 'False';
  const lastTransitionTime = condition?.status === status ? condition.lastTransitionTime : now;
  const ingress = addresses.length > 0 ? addresses.map((ip) => ({ ip, ipMode: 'VIP' })) : null;
  const conditions = [{ type: CONDITION, status, reason, message, lastTransitionTime }];
  await patchStatus(api, key, { metadata, status: { loadBalancer: { ingress }, conditions } }, signal);
  if (isNews && (warning || addresses.length > 0)) {
    const [namespace, name = ''] = key.split('/');
    const subject = { apiVersion: 'v1', kind: 'Service', namespace, name, uid };
    await postEvent(api, subject, { type: warning ? 'Warning' : 'Normal', reason, message }, signal);
  }
}
