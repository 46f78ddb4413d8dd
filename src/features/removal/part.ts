import { loop, type Task } from '../../base/tasks.ts';
import { MINUTE, SECOND, withDeadline } from '../../base/time.ts';
import { Vigil } from '../../base/vigil.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import { Refusal, type RequestOf } from '../../runtime/routes/call.ts';
import { handle } from '../../runtime/routes/route.ts';
import { isAgreed } from '../../runtime/switches.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { findEtcdMember } from '../etcd/members/remove.ts';
import { gossip } from '../gossip/feature.ts';
import { stopPods } from '../health/runtime/shutdown.ts';
import { watchRemovals } from './record.ts';
import { type RemovalRequest, type RemovalResult, type Remover, removeNode } from './remove.ts';
import { stopClusterPrograms } from './retire.ts';
import * as routes from './routes.ts';
import { closeRemovals, looksLikeOutage, patienceOf, removeDeadWorkers, resumeRemovals } from './upkeep.ts';

const TOO_MANY_DEAD = 'too-many-dead-workers';
const SPARED = 'dead-worker-has-volumes';

export interface RemovalService {
  /** For servers, and for nodes that are not in service: it does not wait for the disruption lock. */
  remove(request: RemovalRequest): Promise<RemovalResult>;
}

/** Removing other nodes, and being removed. */
export async function start(context: NodeContext): Promise<Part<RemovalService>> {
  const tasks = [stoppingWhenRetired(context)];
  const handlers = [handle(routes.retire, (order) => retire(context, order).then(() => ({})))];
  if (context.node.value.role === 'server') {
    tasks.push(onceApiAnswers(context, ...finishingRemovals(context)), removingDeadWorkers(context));
    handlers.push(
      handle(routes.remove, (request, { signal }) => removeNode(removerOf(context), request, 'operator', signal)),
      handle(routes.leave, async ({ user }, { caller, signal }) => {
        if (!caller) {
          return {};
        }
        const { name, publicKey, role } = caller;
        const sharedData = role === 'server' && (await findEtcdMember(context.cluster.value, name)) !== undefined;
        const request = { name, publicKey, because: 'it is being reset', requestedBy: `${user} on ${name}` };
        await removeNode(removerOf(context), request, 'reset', signal);
        return { sharedData };
      }),
    );
  }
  return { service: { remove: (request) => removeNode(removerOf(context), request) }, tasks, handlers };
}

function removerOf({ node, api, cluster, members }: NodeContext): Remover {
  return { name: node.value.name, api, cluster: cluster.value, members };
}

async function retire(context: NodeContext, order: RequestOf<typeof routes.retire>): Promise<void> {
  const { because, requestedBy, publicKey } = order;
  if (context.members.find(context.node.value.name)?.publicKey !== publicKey) {
    throw new Refusal('the node that was removed had another key');
  }
  const message = `this node was removed from the cluster, because ${because}`;
  await context.updateNode({ retired: message, ...(order.stopPods === undefined ? {} : { podsMustStop: true }) });
  await recordEvent({ component: 'cluster', action: 'retired', message, requestedBy });
}

function stoppingWhenRetired(context: NodeContext): Task {
  const { node, programs } = context;
  // Once the list of programs holds them all back, the supervisor will not start them again.
  return loop({ name: 'retiring', interval: MINUTE, on: [programs] }, async (signal) => {
    if (node.value.retired && programs.value.every(({ waitingFor }) => waitingFor)) {
      await stopClusterPrograms(signal);
      if (node.value.podsMustStop) {
        await stopPods('holdfast');
        await context.updateNode({ podsMustStop: undefined });
      }
    }
  });
}

function finishingRemovals(context: NodeContext): Task[] {
  const removals = watchRemovals(context.api);
  const vigil = new Vigil();
  const on = [removals, context.leading, context.members];
  const finishing = loop({ name: 'finishing removals', interval: MINUTE, on }, async (signal) => {
    const recorded = removals.synced ? [...removals.items.values()] : [];
    await resumeRemovals(removerOf(context), recorded, vigil, context.leading.value);
    if (context.leading.value) {
      const deadline = { what: 'rotating the gossip key', timeout: MINUTE, signal };
      await closeRemovals(removerOf(context), recorded, () =>
        withDeadline(deadline, (stop) => context.use(gossip).rotateKey('holdfast', stop)),
      );
    }
    return recorded.length > 0 ? 2 * SECOND : undefined;
  });
  return [removals.run, finishing];
}

function removingDeadWorkers(context: NodeContext): Task {
  const { config, agreed, leading, members, problems } = context;
  let vigil = new Vigil();
  return loop({ name: 'removing dead workers', interval: MINUTE, on: [config, agreed, leading] }, async () => {
    const after = config.value.removeDeadWorkersAfter;
    if (after === undefined || !leading.value || !isAgreed(context, 'removeDeadWorkersAfter')) {
      vigil = new Vigil();
      problems.set(TOO_MANY_DEAD, undefined);
      problems.set(SPARED, undefined);
      return undefined;
    }
    const alive = context
      .use(gossip)
      .members()
      .filter(({ state }) => state === 'alive');
    const heard = new Set(alive.map(({ name }) => name));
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
    const spared = await removeDeadWorkers(removerOf(context), isOutage ? [] : dead, patienceOf(after), vigil);
    const message = `removeDeadWorkersAfter removes no worker that has volumes: ${spared.join('; ')}`;
    problems.set(SPARED, spared.length > 0 ? { ...problem, message } : undefined);
    return 5 * SECOND;
  });
}
