import type { Task } from '../../base/tasks.ts';
import { loop } from '../../base/tasks.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { lostServers, withdrawDns } from './lost-dns.ts';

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
