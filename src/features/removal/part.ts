import * as z from 'zod';
import { loop, type Task, Watched } from '../../base/tasks.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import * as value from '../../model/config/values.ts';
import type { NodeContext, PeerRequest, PeerRoute, Route } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import { Refusal } from '../../runtime/routes/call.ts';
import { callDaemon } from '../../runtime/routes/call-daemon.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import type { GossipEntry } from '../doctor/validate/observation.ts';
import { HAND_OVER_PATH } from '../etcd/members/remove.ts';
import { localEtcd } from '../etcd/report.ts';
import { stopPods } from '../health/runtime/shutdown.ts';
import { watchRemovals } from './record.ts';
import { LEAVE_PATH, READY_PATH, REMOVE_PATH, RETIRE_PATH, type Remover, removeNode } from './remove.ts';
import { stopClusterPrograms } from './retire.ts';
import { closeRemovals, looksLikeOutage, patienceOf, removeDeadWorkers, resumeRemovals, Vigil } from './upkeep.ts';

const TOO_MANY_DEAD = 'too-many-dead-workers';
const sentence = z.string().max(300);
const why = z.object({ because: sentence, requestedBy: sentence });
const retirement = why.extend({ publicKey: z.string(), stopPods: z.string().optional() });
const removalRequest = why.extend({
  name: value.nodeName,
  publicKey: z.string().optional(),
  pods: z.enum(['stop', 'must-stop']).optional(),
});

/** Removing other nodes, and being removed. */
export async function start(context: NodeContext): Promise<Part> {
  const podsMustStop = new Watched(false);
  const onEveryNode: PeerRoute[] = [
    { method: 'POST', path: RETIRE_PATH, allow: 'servers', handle: ({ body }) => retire(context, body, podsMustStop) },
  ];
  if (context.node.value.role === 'worker') {
    return { tasks: [stoppingWhenRetired(context, podsMustStop)], peer: onEveryNode };
  }
  const remove: Route = {
    method: 'POST',
    path: REMOVE_PATH,
    handle: ({ body }) => removeNode(removerOf(context), removalRequest.parse(body)),
  };
  return {
    tasks: [
      stoppingWhenRetired(context, podsMustStop),
      onceApiAnswers(context, ...finishingRemovals(context)),
      removingDeadWorkers(context),
    ],
    local: [remove],
    peer: [
      ...onEveryNode,
      { ...remove, allow: 'servers' },
      { method: 'POST', path: HAND_OVER_PATH, allow: 'servers', handle: handOver },
      // Open to all, so that a node which is no longer a member learns that it has nothing to leave.
      { method: 'GET', path: READY_PATH, allow: 'anyone', handle: confirmReady },
      { method: 'POST', path: LEAVE_PATH, allow: 'anyone', handle: (request) => leave(context, request) },
    ],
  };
}

function removerOf({ node, api, cluster, members }: NodeContext): Remover {
  return { name: node.value.name, api, cluster: cluster.value, members };
}

async function retire(context: NodeContext, body: unknown, podsMustStop: Watched<boolean>): Promise<object> {
  const { because, requestedBy, publicKey, ...order } = retirement.parse(body);
  if (context.members.find(context.node.value.name)?.publicKey !== publicKey) {
    throw new Refusal('the node that was removed had another key');
  }
  const message = `this node was removed from the cluster, because ${because}`;
  podsMustStop.set(order.stopPods !== undefined);
  await context.updateNode({ retired: message });
  await recordEvent({ component: 'cluster', action: 'retired', message, requestedBy });
  return {};
}

function stoppingWhenRetired({ node, programs }: NodeContext, podsMustStop: Watched<boolean>): Task {
  // Once the list of programs holds them all back, the supervisor will not start them again.
  return loop({ name: 'retiring', interval: MINUTE, on: [programs] }, async (signal) => {
    if (node.value.retired && programs.value.every(({ waitingFor }) => waitingFor)) {
      await stopClusterPrograms(signal);
      if (podsMustStop.value) {
        await stopPods('holdfast');
        podsMustStop.set(false);
      }
    }
  });
}

async function handOver({ body }: PeerRequest): Promise<object> {
  const { to } = z.object({ to: z.string().regex(/^\d{1,20}$/) }).parse(body);
  await (await localEtcd(3 * SECOND)).moveLeader(to);
  return {};
}

async function confirmReady({ caller }: PeerRequest): Promise<object> {
  if (caller) {
    await (await localEtcd(3 * SECOND)).confirmQuorum();
  }
  return {};
}

async function leave(context: NodeContext, { caller, body }: PeerRequest): Promise<object> {
  if (!caller) {
    return {};
  }
  const { name, publicKey } = caller;
  const requestedBy = `${z.object({ user: z.string().max(100) }).parse(body).user} on ${name}`;
  return removeNode(removerOf(context), { name, publicKey, because: 'it is being reset', requestedBy });
}

function finishingRemovals(context: NodeContext): Task[] {
  const removals = watchRemovals(context.api);
  const vigil = new Vigil();
  const rotate = (): Promise<unknown> =>
    callDaemon({ path: '/v1/gossip/rotate-key', body: { requestedBy: 'holdfast' }, timeout: MINUTE });
  const options = {
    name: 'finishing removals',
    interval: MINUTE,
    on: [removals, context.leading, context.members],
  };
  const finishing = loop(options, async () => {
    const recorded = removals.synced ? [...removals.items.values()] : [];
    await resumeRemovals(removerOf(context), recorded, vigil, context.leading.value);
    if (context.leading.value) {
      await closeRemovals(removerOf(context), recorded, rotate);
    }
    return recorded.length > 0 ? 2 * SECOND : undefined;
  });
  return [removals.run, finishing];
}

function removingDeadWorkers(context: NodeContext): Task {
  const { config, leading, members, problems } = context;
  let vigil = new Vigil();
  return loop({ name: 'removing dead workers', interval: MINUTE, on: [config, leading] }, async () => {
    const after = config.value.removeDeadWorkersAfter;
    if (after === undefined || !leading.value) {
      vigil = new Vigil();
      problems.set(TOO_MANY_DEAD, undefined);
      return undefined;
    }
    const gossip = await callDaemon<{ members: GossipEntry[] }>({ path: '/v1/members' });
    const heard = new Set(gossip.members.filter(({ state }) => state === 'alive').map(({ name }) => name));
    const workers = members.list.filter(({ role }) => role === 'worker');
    const dead = workers.filter(({ name }) => !heard.has(name));
    const isOutage = looksLikeOutage(dead.length, workers.length);
    const problem = {
      severity: 'warning',
      message: `${dead.length} of ${workers.length} workers are silent, which looks like an outage, so removeDeadWorkersAfter removes none.`,
      fix: 'Mend their power or network. Remove those that are gone for good with "holdfast node remove NAME --force".',
    } as const;
    problems.set(TOO_MANY_DEAD, isOutage ? problem : undefined);
    // The count starts again after an outage, or the last to come back would be removed at once.
    await removeDeadWorkers(removerOf(context), isOutage ? [] : dead, patienceOf(after), vigil);
    return 5 * SECOND;
  });
}
