import { messageOf } from '../../../base/errors.ts';
import { log } from '../../../base/log.ts';
import { loop, Trigger } from '../../../base/tasks.ts';
import { HOUR, SECOND } from '../../../base/time.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import type { Part } from '../../../runtime/feature.ts';
import { ownServerApi } from '../../../runtime/own-api.ts';
import { readDeniedGroups } from '../../../runtime/revocation.ts';
import { handle } from '../../../runtime/routes/route.ts';
import { onceApiAnswers } from '../../../runtime/when.ts';
import { knownKubeconfigs, kubeconfigIssued } from '../routes.ts';
import { publishIssued, readIssuedHere } from './ledger.ts';

/** A server's share of the list of kubeconfigs. */
export function keepingLedger(context: NodeContext): Part {
  const issued = new Trigger();
  const api = ownServerApi();
  const publish = loop({ name: 'kubeconfigs', interval: HOUR, on: [issued, context.ready] }, async (signal) => {
    if (!context.ready.value.has('kube-apiserver')) {
      return undefined;
    }
    try {
      await publishIssued(api, signal);
      return undefined;
    } catch (error) {
      // No fault of this node's: until the API has them, the list gets them from here.
      log.warn(`cannot copy the records of kubeconfigs into the API: ${messageOf(error)}`);
      return 30 * SECOND;
    }
  });
  return {
    tasks: [onceApiAnswers(context, publish)],
    handlers: [
      handle(knownKubeconfigs, async () => ({ issued: await readIssuedHere(), revoked: await readDeniedGroups() })),
      handle(kubeconfigIssued, async () => {
        issued.fire();
        return {};
      }),
    ],
  };
}
