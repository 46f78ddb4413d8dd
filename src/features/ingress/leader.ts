import type { KubernetesObject } from '../../base/clients/kubernetes-types.ts';
import { mapAtMost } from '../../base/concurrency.ts';
import { messageOf } from '../../base/errors.ts';
import { loop, runTasks, type Task } from '../../base/tasks.ts';
import { someOf } from '../../base/text.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Member } from '../../runtime/members.ts';
import { pathOf } from '../../runtime/objects/objects.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { until } from '../../runtime/when.ts';
import { isOwn, NODE_LABEL, traefikObjects } from './objects.ts';
import { ingressNotice, type Notice, type Reply } from './routes.ts';

/** Gives each member's reply by name, or why there was none. */
export type Tell = (
  members: readonly Member[],
  notice: Notice,
  signal: AbortSignal,
) => Promise<Map<string, Reply | string>>;

/** Serves or clears away, as the config says. One has stopped before the other starts. */
export async function lead(context: NodeContext, hear: (notice: Notice) => Reply, signal: AbortSignal): Promise<void> {
  const { cluster, config, node } = context;
  const tell: Tell = async (members, notice, signal) => {
    const replies = new Map<string, Reply | string>();
    await mapAtMost(16, members, async (member) => {
      const isSelf = member.name === node.value.name;
      replies.set(
        member.name,
        isSelf
          ? hear(notice)
          : await callMember(cluster.value, member, ingressNotice, notice, { signal }).catch(messageOf),
      );
    });
    return replies;
  };
  while (!signal.aborted) {
    const { enabled } = config.value.ingress;
    const task = enabled ? (await import('./serve.ts')).serve(context, tell) : clearAway(context, tell);
    const spell = new AbortController();
    const end = (): void => spell.abort();
    const running = runTasks(spell.signal, [task]);
    until([config], () => config.value.ingress.enabled !== enabled, signal).then(end, end);
    await running;
  }
}

/** What stands under the names of holdfast's objects, whoever made it. */
export async function findObjects(
  { api }: NodeContext,
  signal: AbortSignal,
): Promise<{ path: string; name: string; isOwn: boolean }[]> {
  const found = [];
  for (const manifest of traefikObjects({ version: '', extraArgs: {}, classes: [] })) {
    const path = pathOf(manifest);
    const object = await api.find<KubernetesObject>(path, { signal });
    found.push(...(object ? [{ path, name: `${manifest.kind} ${manifest.metadata.name}`, isOwn: isOwn(object) }] : []));
  }
  return found;
}

function clearAway(context: NodeContext, tell: Tell): Task {
  const { api, members, node } = context;
  return loop({ name: 'ingress removal', interval: HOUR }, async (signal) => {
    const own = (await findObjects(context, signal)).filter((each) => each.isOwn);
    if (own.length === 0) {
      // A node that was told of another's Traefik, or of a fetch that failed, must hear that it is over.
      await tell(
        context.status().addOns?.some(({ id, state }) => id === 'ingress' && state !== 'off') ? members.list : [],
        {},
        signal,
      );
      return undefined;
    }
    // A server that came without the key must not take the cluster's ingress down by becoming the leader.
    const warning = {
      message: `ingress.enabled is false on ${node.value.name}, which leads, but Traefik stays until every server says so`,
      fix: 'Give the key one value on every server, and run "holdfast config reload". Remove a server that is lost for good.',
    };
    const replies = await tell(members.servers, { summary: 'the servers disagree', warning }, signal);
    if ([...replies.values()].some((reply) => typeof reply === 'string' || reply.enabled)) {
      return 5 * SECOND;
    }
    const labelled = await api.list<KubernetesObject>('/api/v1/nodes', {
      labelSelector: `${NODE_LABEL}=ready`,
      signal,
    });
    for (const { metadata } of labelled) {
      await api.patch(`/api/v1/nodes/${metadata.name}`, { metadata: { labels: { [NODE_LABEL]: null } } }, { signal });
    }
    for (const { path } of own) {
      await api.remove(path, { signal });
    }
    const message = `Removed Traefik, since ingress.enabled is false: ${someOf(
      own.map(({ name }) => name),
      6,
    )}.`;
    await recordEvent({ component: 'ingress', action: 'removed', message, requestedBy: 'holdfast' });
    await tell(members.list, {}, signal);
    return undefined;
  });
}
