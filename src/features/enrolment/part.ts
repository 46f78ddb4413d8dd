import { readFile } from 'node:fs/promises';
import { Failure } from '../../base/errors.ts';
import { loop, type Task } from '../../base/tasks.ts';
import { DAY, MINUTE, SECOND } from '../../base/time.ts';
import type { NodeContext, PeerRequest, PeerRoute } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { callDaemon } from '../../runtime/routes/call-daemon.ts';
import { type Hello, joinSchema, offerRequestSchema, PATHS, renewalSchema } from '../certificates/protocol.ts';
import { type Registrar, renewMember } from '../certificates/signing.ts';
import { Vigil } from '../removal/upkeep.ts';
import { type Remove, settleJoins } from './admission-pending.ts';
import { settleKubeadmAccess } from './kubeadm-access.ts';
import { pruneTokens } from './token-records.ts';

/** Most servers go for months without a join. */
const admission = () => import('./admission.ts');

/** The routes by which a server admits nodes and renews their certificates. */
export async function start(context: NodeContext): Promise<Part> {
  const { api, members, leading, node, cluster, config } = context;
  const registrar = (): Registrar => ({ api, members, node: node.value, cluster: cluster.value, config: config.value });
  const route = (
    path: string,
    handle: (registrar: Registrar, request: PeerRequest) => Promise<unknown>,
  ): PeerRoute => ({
    method: 'POST',
    path,
    allow: 'anyone',
    async handle(request) {
      if (node.value.retired) {
        throw new Failure(`${node.value.name} no longer serves: ${node.value.retired}`);
      }
      return handle(registrar(), request);
    },
  });
  const hello = async (): Promise<Hello> => ({
    authority: await readFile(pkiFiles.authority('cluster'), 'utf8'),
    time: Date.now(),
  });
  const remove: Remove = ({ name, publicKey }, because, requestedBy) => {
    const body = { name, publicKey, requestedBy, because };
    return callDaemon({ path: '/v1/nodes/remove', body, timeout: 40_000 });
  };
  const prune = loop({ name: 'tokens', interval: DAY }, () => pruneTokens(api));
  const kubeadm = loop({ name: "kubeadm's rights", interval: 10 * MINUTE, on: [config] }, (signal) =>
    settleKubeadmAccess(api, config.value.allowKubeadmJoin, signal),
  );
  const settle: Task = (signal) => {
    // Each spell as the leader counts from its own start.
    const vigil = new Vigil();
    return loop({ name: 'unfinished joins', interval: 10 * MINUTE, on: [members] }, async () => {
      return (await settleJoins(registrar(), vigil, remove)) > 0 ? 3 * SECOND : undefined;
    })(signal);
  };
  return {
    leaderTasks: [prune, settle, kubeadm],
    peer: [
      { method: 'GET', path: PATHS.hello, allow: 'anyone', handle: hello },
      route(PATHS.offer, async (registrar, request) =>
        (await admission()).offer(registrar, offerRequestSchema.parse(request.body), request),
      ),
      route(PATHS.join, async (registrar, request) =>
        (await admission()).admit(registrar, joinSchema.parse(request.body), request, remove),
      ),
      route(PATHS.renew, (registrar, request) => renewMember(registrar, renewalSchema.parse(request.body), request)),
    ],
  };
}
