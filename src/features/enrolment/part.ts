import { loop, type Task } from '../../base/tasks.ts';
import { DAY, MINUTE, SECOND } from '../../base/time.ts';
import { Vigil } from '../../base/vigil.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { handle } from '../../runtime/routes/route.ts';
import { registrarOf } from '../certificates/signing.ts';
import { removal } from '../removal/feature.ts';
import { type Remove, settleJoins } from './admission-pending.ts';
import { settleKubeadmAccess } from './kubeadm-access.ts';
import { join, offer } from './routes.ts';
import { pruneTokens } from './token-records.ts';

/** Most servers go for months without a join. */
const admission = () => import('./admission.ts');

/** Admits nodes and, on the leading server, clears up after joins and tokens. */
export async function start(context: NodeContext): Promise<Part> {
  const { api, members, config } = context;
  const remove: Remove = ({ name, publicKey }, because, requestedBy) =>
    context.use(removal).remove({ name, publicKey, requestedBy, because });
  const prune = loop({ name: 'tokens', interval: DAY }, () => pruneTokens(api));
  const kubeadm = loop({ name: "kubeadm's rights", interval: 10 * MINUTE, on: [config] }, (signal) =>
    settleKubeadmAccess(api, config.value.allowKubeadmJoin, signal),
  );
  const settle: Task = (signal) => {
    // Each spell as the leader counts from its own start.
    const vigil = new Vigil();
    return loop({ name: 'unfinished joins', interval: 10 * MINUTE, on: [members] }, async () => {
      return (await settleJoins(registrarOf(context), vigil, remove)) > 0 ? 3 * SECOND : undefined;
    })(signal);
  };
  return {
    leaderTasks: [prune, settle, kubeadm],
    handlers: [
      handle(offer, async (request, call) => (await admission()).offer(registrarOf(context), request, call)),
      handle(join, async (request, call) => (await admission()).admit(registrarOf(context), request, call, remove)),
    ],
  };
}
