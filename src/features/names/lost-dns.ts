import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { knock } from '../../base/sockets.ts';
import { loop, type Task } from '../../base/tasks.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import { ports } from '../../model/ports.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Member } from '../../runtime/members.ts';
import { markPodsUnready } from '../../runtime/unready-pods.ts';
import { onceApiAnswers } from '../../runtime/when.ts';

/** Every server does this, and not only the leading one, since that may be the one lost. */
export function withdrawingDns(context: NodeContext): Task {
  const { api, members, liveServers } = context;
  const withdraw = loop({ name: 'DNS of lost servers', interval: MINUTE, on: [liveServers] }, async () => {
    const lost = lostServers(members.servers, liveServers.value);
    const unsettled = await Promise.all(lost.map((server) => withdrawDns(api, server)));
    return unsettled.includes(true) ? 5 * SECOND : undefined;
  });
  return onceApiAnswers(context, withdraw);
}

/** The servers that are not live. One that sees no majority may be the one cut off, and so accuses nobody. */
export function lostServers<T extends Pick<Member, 'name'>>(servers: readonly T[], live: readonly string[]): T[] {
  const lost = servers.filter(({ name }) => !live.includes(name));
  return lost.length * 2 < servers.length ? lost : [];
}

/** Takes a lost server's DNS pod out of its Service. Returns whether the server needs another look. */
async function withdrawDns(api: Kubernetes, { name, address }: Member): Promise<boolean> {
  // Gossip also loses a server whose daemon is merely stopped. That host still answers, if only with a refusal.
  if ((await knock(address, ports.kubelet, 2 * SECOND)) !== 'blocked') {
    return true;
  }
  const why = `${name} is lost to gossip and its host does not answer`;
  const withdrawal = { node: name, labelSelector: 'k8s-app=kube-dns', reason: 'ServerLost', message: why };
  const pods = await markPodsUnready(api, withdrawal);
  for (const pod of pods) {
    const message = `took ${pod} out of the DNS Service, because ${why}`;
    await recordEvent({ component: 'dns', action: 'withdrawn', message, requestedBy: 'holdfast' });
  }
  return pods.length > 0;
}
