import { readFile } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { Failure } from '../../base/errors.ts';
import { waitFor } from '../../base/retry.ts';
import { SECOND } from '../../base/time.ts';
import { publicKeyOf } from '../../base/x509/keys.ts';
import { nodeSettingsOf } from '../../model/config/node-settings.ts';
import { unitOf } from '../../model/program.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import type { Role } from '../../runtime/state.ts';
import { balancerFile } from '../balancer/settings.ts';
import { restartOnPurpose } from '../health/restart.ts';
import { stopClusterPrograms } from '../removal/retire.ts';
import { belongs, membersUnder, type Notice, RETIRED_FIX } from './epoch.ts';

/** Follows the servers of a newer epoch, or retires a node that has no place in it. Safe to repeat. */
export async function enterEpoch(context: NodeContext, notice: Notice, signal: AbortSignal): Promise<void> {
  const { role } = context.node.value;
  const servers = notice.servers.map(({ name, address }) => `${name} (${address})`).join(', ');
  const news = `the cluster was restored or recovered on ${servers}, as epoch ${notice.epoch}`;
  const stays = role === 'worker' && belongs(notice, publicKeyOf(await readFile(pkiFiles.nodeKey, 'utf8')));
  const event = (action: string, message: string): Promise<void> =>
    recordEvent({ component: 'epoch', action, message, requestedBy: 'holdfast' });
  if (stays) {
    await followServers(context, notice, news, signal);
    await event('entered', `Changed servers, because ${news}.`);
    // Last, since it marks the work as done.
    await context.updateCluster({ epoch: notice.epoch });
    return;
  }
  // It keeps its old epoch, so that nothing it says can pass for news of the present one.
  if (context.node.value.retired === undefined) {
    const why = role === 'server' ? 'this server is of an older one' : 'this node joined after the backup';
    await context.updateNode({ retired: `${news}, and ${why}` });
    await event('retired', `Stopped the programs, because ${news}, and ${why}. ${retiredFix(role)}`);
  }
  await stopClusterPrograms(signal);
}

export function retiredFix(role: Role): string {
  return role === 'server' ? RETIRED_FIX : 'Run "holdfast reset --local", then join again.';
}

async function followServers(
  { members, node, config, cluster }: NodeContext,
  notice: Notice,
  because: string,
  signal: AbortSignal,
): Promise<void> {
  const before = members.servers.map(({ publicKey }) => publicKey);
  await members.setRoster(membersUnder(notice, members.list));
  await waitFor({ what: "the balancer's new list", timeout: 5 * SECOND, interval: 20, signal }, async () => {
    const listed = (await balancerFile().read())?.servers.map(({ address }) => address);
    return isDeepStrictEqual(
      listed,
      members.servers.map(({ address }) => address),
    );
  });
  // This ends every connection to an older server, and empties the caches that hold what the restore undid.
  const proxy = nodeSettingsOf(node.value.role, config.value, cluster.value).kubeProxy ? [unitOf('kube-proxy')] : [];
  const units = [unitOf('balancer'), unitOf('kubelet'), ...proxy];
  await restartOnPurpose(units, { because, requestedBy: 'holdfast', signal });
  if (members.servers.some(({ publicKey }) => before.includes(publicKey) && !belongs(notice, publicKey))) {
    throw new Failure('a server of the older epoch sent its roster just before it was cut off');
  }
}
