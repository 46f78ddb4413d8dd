import { loop, serializer, type Task } from '../../../base/tasks.ts';
import { MINUTE, SECOND, sleep } from '../../../base/time.ts';
import { etcdPeerUrl } from '../../../model/names.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import type { Part } from '../../../runtime/feature.ts';
import { callMember } from '../../../runtime/routes/call-peer.ts';
import { handle } from '../../../runtime/routes/route.ts';
import { whileTrue } from '../../../runtime/when.ts';
import { reportingAlarms } from '../alarms.ts';
import { localEtcd } from '../report.ts';
import * as routes from '../routes.ts';
import type { Witness } from './compare.ts';
import { comparing } from './comparing.ts';
import { DataGate } from './gate.ts';
import { readMemberRecord } from './record.ts';
import { rejoin, releaseMember } from './rejoin.ts';
import { HASH_TIMEOUT, Sampler } from './sample.ts';

/** Sees to it that a server's etcd runs only on its own data, and that this is what the other servers have. */
export async function guardingData(context: NodeContext): Promise<Part> {
  const { node, cluster, members, ready } = context;
  const gate = new DataGate(context, await readMemberRecord({ node: node.value, cluster: cluster.value }));
  const sampler = new Sampler();
  const inOrder = serializer();
  const witnesses = (signal: AbortSignal): Witness[] =>
    members.servers.map((server) => ({
      name: server.name,
      async sample(hashAt) {
        if (server.name === node.value.name) {
          return sampler.take(hashAt, signal);
        }
        const timeout = hashAt ? HASH_TIMEOUT : undefined;
        return callMember(cluster.value, server, routes.sample, { hashAt }, { timeout, signal });
      },
    }));
  const isVoting = (): boolean => ready.value.has('etcd') && node.value.etcd !== undefined && !node.value.etcd.learner;
  const whileVoting = [remembering(context, gate, sampler), comparing(context, gate, witnesses)];
  return {
    gates: [{ on: [gate], pass: (program) => (program.name === 'etcd' ? gate.guard(program) : program) }],
    tasks: [gate.run, reportingAlarms(context), whileTrue([ready, node], isVoting, ...whileVoting)],
    handlers: [
      handle(routes.rejoin, (request) => inOrder(() => rejoin(context, gate, request))),
      handle(routes.sample, ({ hashAt }, { signal }) => sampler.take(hashAt, signal)),
      handle(routes.release, (request, { caller, signal }) =>
        releaseMember({ cluster: cluster.value, members }, witnesses(signal), { ...request, name: caller?.name ?? '' }),
      ),
    ],
  };
}

function remembering({ node, cluster }: NodeContext, gate: DataGate, sampler: Sampler): Task {
  return loop({ name: "etcd's progress", interval: MINUTE }, async (signal) => {
    const sample = await sampler.take(undefined, signal);
    if (!gate.record) {
      const own = (await (await localEtcd()).members()).find(({ id }) => id === sample.memberId);
      if (!own?.peerUrls.includes(etcdPeerUrl(cluster.value, node.value.name))) {
        return;
      }
      await gate.remember({ ...sample, appliedIndex: 0 });
    }
    // A leader may apply an entry a moment before its own disk has it.
    await sleep(2 * SECOND, signal);
    await gate.remember(sample);
  });
}
