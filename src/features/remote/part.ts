import { runCommand } from '../../base/command.ts';
import { BadInput } from '../../base/errors.ts';
import { someOf } from '../../base/text.ts';
import { paths } from '../../model/paths.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { type Admin, type Call, handle } from '../../runtime/routes/route.ts';
import { doorkeeper, type Witnesses, witnessesOf } from './admins.ts';
import { adminStep, nodeStep, welcome } from './routes.ts';
import { type SessionHost, sessions } from './sessions.ts';

/** A unit of its own keeps a command out of the daemon's memory limit, and alive when an upgrade restarts the daemon. */
const IN_UNITS: SessionHost = {
  folder: `${paths.run}/sessions`,
  launch(folder) {
    const runner = new URL('./session.js', import.meta.url).pathname;
    const properties = [
      `RuntimeDirectory=${folder.slice('/run/'.length)}`,
      'RuntimeDirectoryMode=0700',
      'TimeoutStopSec=5',
    ];
    const unit = ['--quiet', '--collect', '--description=holdfast command for an admin'];
    return runCommand([
      'systemd-run',
      ...unit,
      ...properties.map((each) => `--property=${each}`),
      process.execPath,
      runner,
      folder,
    ]);
  },
};

/** It does no work until it is asked. */
export async function start(context: NodeContext): Promise<Part> {
  return remotePart(context, witnessesOf(context.api), IN_UNITS);
}

function adminOf({ admin }: Call): Admin {
  if (!admin) {
    throw new Error('the route is not for admins');
  }
  return admin;
}

export function remotePart(
  { node, cluster, members }: Pick<NodeContext, 'node' | 'cluster' | 'members'>,
  witnesses: Witnesses,
  host: SessionHost,
): Part {
  const take = sessions(host);
  const onNode = handle(nodeStep, (request, { signal }) => take(request, signal));
  if (node.value.role !== 'server') {
    return { handlers: [onNode] };
  }
  const greet = handle(welcome, async (_, call) => ({
    name: node.value.name,
    servers: members.servers.map(({ address }) => address),
    apiAnswers: adminOf(call).apiAnswers,
  }));
  const passOn = handle(adminStep, async ({ node: name, step }, call) => {
    const { user, looksOnly } = adminOf(call);
    const request = { admin: { user, looksOnly, address: call.remoteAddress }, step };
    if (name === node.value.name) {
      return take(request, call.signal);
    }
    const member = members.find(name);
    if (!member) {
      const fix = `The nodes are ${someOf(
        members.list.map((each) => each.name),
        10,
      )}.`;
      throw new BadInput(`there is no node "${name}"`, { fix });
    }
    return callMember(cluster.value, member, nodeStep, request, { signal: call.signal });
  });
  return { handlers: [onNode, greet, passOn], admitAdmin: doorkeeper(witnesses) };
}
