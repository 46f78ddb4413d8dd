import { isIPv6 } from 'node:net';
import { detectAddress } from '../../../base/addresses.ts';
import { type Knock, knock } from '../../../base/sockets.ts';
import { formatDuration, MINUTE, SECOND } from '../../../base/time.ts';
import { ports } from '../../../model/ports.ts';
import {
  defineCheck,
  failure,
  type Obstacle,
  type PreflightCheck,
  type Subject,
  warning,
} from '../../../runtime/checks/preflight.ts';

/** Takes how far this host's clock is ahead of the server's, in milliseconds. */
export function judgeClock(skew: number): Obstacle[] {
  const size = Math.abs(skew);
  if (size <= 5 * SECOND) {
    return [];
  }
  const message = `this host's clock is ${formatDuration(size)} ${skew > 0 ? 'ahead of' : 'behind'} the server's`;
  const fix = 'Set the clock that is wrong, for example with "timedatectl set-ntp true".';
  return [
    size > MINUTE ? failure(`${message}, so new certificates and tokens may be refused`, fix) : warning(message, fix),
  ];
}

export interface PortAnswer {
  readonly port: number;
  readonly purpose: string;
  readonly answer: Knock;
}

/** Long enough for one lost SYN to be sent again. */
const CONNECT_TIMEOUT = 2.5 * SECOND;

async function gatherServerPorts({ role, server }: Subject): Promise<PortAnswer[] | undefined> {
  if (!server) {
    return undefined;
  }
  const wanted = [
    { port: ports.daemon, purpose: 'joins and renewals' },
    { port: ports.api, purpose: 'the API' },
    { port: ports.gossip, purpose: 'gossip' },
    ...(role === 'server' ? [{ port: ports.etcdPeer, purpose: "etcd's peers" }] : []),
  ];
  return Promise.all(
    wanted.map(async (use) => ({ ...use, answer: await knock(server.address, use.port, CONNECT_TIMEOUT) })),
  );
}

export function judgeServerPorts(answers: readonly PortAnswer[], { server }: Subject): Obstacle[] {
  return answers.flatMap(({ port, purpose, answer }) => {
    const what = `port ${port}/tcp of ${server?.address} (${purpose})`;
    const open = `Allow ${port}/tcp from this host in the server's firewall and any between the two.`;
    if (answer === 'blocked') {
      return [failure(`${what} cannot be reached`, open)];
    }
    // One server's program being down must not stop a join, since the other servers may be well.
    const fix = `Run "holdfast status" on that server. If all is well there, a firewall rejects it. ${open}`;
    return answer === 'refused' ? [warning(`${what} refuses connections`, fix)] : [];
  });
}

/** A host with no address at all is told so when one is chosen. */
async function gatherServerAddress({ role, config, cluster, server }: Subject): Promise<string | undefined> {
  if (role !== 'server') {
    return undefined;
  }
  return config.node.address ?? detectAddress(cluster, server && [server.address]).catch(() => undefined);
}

export function judgeServerAddress(address: string): Obstacle[] {
  const message = `this server's address would be ${address}, and the API server takes no IPv6 address beside IPv4 Services`;
  return isIPv6(address) ? [failure(message, 'Give the host an IPv4 address, and name it in node.address.')] : [];
}

export const serverChecks: readonly PreflightCheck[] = [
  defineCheck('address', gatherServerAddress, judgeServerAddress),
  defineCheck(
    'clock',
    async ({ server }) => (server?.time === undefined ? undefined : Date.now() - Number(server.time)),
    judgeClock,
  ),
  defineCheck('server-ports', gatherServerPorts, judgeServerPorts),
];
