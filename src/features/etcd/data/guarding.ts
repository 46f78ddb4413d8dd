import * as z from 'zod';
import { messageOf } from '../../../base/errors.ts';
import { loop, serializer, type Task } from '../../../base/tasks.ts';
import { MINUTE, SECOND, sleep } from '../../../base/time.ts';
import { etcdPeerUrl } from '../../../model/names.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import { recordEvent } from '../../../runtime/events.ts';
import type { Part } from '../../../runtime/feature.ts';
import { askAnyServer } from '../../../runtime/routes/any-server.ts';
import { Refusal } from '../../../runtime/routes/call.ts';
import { callMember } from '../../../runtime/routes/call-peer.ts';
import { whileTrue } from '../../../runtime/when.ts';
import { READY_PATH } from '../../removal/remove.ts';
import { reportingAlarms } from '../alarms.ts';
import { localEtcd } from '../report.ts';
import type { Witness } from './compare.ts';
import { comparing } from './comparing.ts';
import { DataGate } from './gate.ts';
import { readMemberRecord } from './record.ts';
import { REJOIN_PATH, REJOIN_REFUSED_FIX, RELEASE_PATH, releaseMember, releaseRequest } from './release.ts';
import { HASH_TIMEOUT, SAMPLE_PATH, Sampler, sampleSchema } from './sample.ts';

/** Sees to it that a server's etcd runs only on its own data, and that this is what the other servers have. */
export async function etcdDataPart(context: NodeContext): Promise<Part> {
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
        const call = { path: SAMPLE_PATH, body: { hashAt }, timeout: hashAt ? HASH_TIMEOUT : 5 * SECOND, signal };
        return sampleSchema.parse(await callMember(cluster.value, server, call));
      },
    }));
  const isVoting = (): boolean => ready.value.has('etcd') && node.value.etcd !== undefined && !node.value.etcd.learner;
  const whileVoting = [remembering(context, gate, sampler), comparing(context, gate, witnesses)];
  return {
    gates: [{ on: [gate], pass: (program) => (program.name === 'etcd' ? gate.guard(program) : program) }],
    tasks: [gate.run, reportingAlarms(context), whileTrue([ready, node], isVoting, ...whileVoting)],
    local: [
      {
        method: 'POST',
        path: REJOIN_PATH,
        handle: ({ body }) => inOrder(() => rejoin(context, gate, releaseRequest.parse(body))),
      },
    ],
    peer: [
      {
        method: 'POST',
        path: SAMPLE_PATH,
        allow: 'servers',
        handle: ({ body, signal }) => sampler.take(z.object({ hashAt: z.int().optional() }).parse(body).hashAt, signal),
      },
      {
        method: 'POST',
        path: RELEASE_PATH,
        allow: 'servers',
        handle: ({ body, caller, signal }) =>
          releaseMember({ cluster: cluster.value, servers: members.servers }, witnesses(signal), {
            ...releaseRequest.parse(body),
            name: caller?.name ?? '',
          }),
      },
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

/** Leaves etcd. The loop that takes a new server in then sets the data aside and enters as a learner. */
async function rejoin(context: NodeContext, gate: DataGate, request: z.output<typeof releaseRequest>): Promise<object> {
  const { name, etcd, retired } = context.node.value;
  const others = context.members.servers.filter((server) => server.name !== name);
  if (retired !== undefined) {
    throw new Refusal(`${name} no longer belongs to the cluster: ${retired}`);
  }
  if (others.length === 0) {
    throw new Refusal(`${name} is the only server, so there is no other copy of etcd's data`, {
      fix: 'Put its data back, or run "holdfast restore FILE".',
    });
  }
  if (!etcd || etcd.learner) {
    return {};
  }
  const release = (checkOnly: boolean): Promise<unknown> =>
    askAnyServer(others, { path: RELEASE_PATH, body: { ...request, checkOnly }, timeout: 2 * MINUTE }, READY_PATH);
  await release(true).catch((cause: unknown) => {
    const message = `${name} may hold the only good copy, since no other server is in a quorum (${messageOf(cause)})`;
    throw cause instanceof Refusal ? cause : new Refusal(message, { cause, fix: REJOIN_REFUSED_FIX });
  });
  if (!request.checkOnly) {
    const message = 'stopping etcd and the API server, to enter etcd again with a fresh copy of the data';
    await recordEvent({ component: 'etcd', action: 'rejoining', message, requestedBy: request.requestedBy });
    await gate.holding('its member to be replaced', async () => {
      await release(false);
      await context.updateNode({ etcd: undefined });
    });
  }
  return {};
}
