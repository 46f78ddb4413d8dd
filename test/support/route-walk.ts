import { expect } from 'vitest';
import { features } from '../../src/app/features.ts';
import { paths } from '../../src/model/paths.ts';
import { ports } from '../../src/model/ports.ts';
import { allRoutes, registerFeatures } from '../../src/runtime/features.ts';
import { nameOf, type Route } from '../../src/runtime/routes/route.ts';
import type { TestNode } from './node.ts';

const AUDIENCES = ['anyone', 'members', 'servers'] as const;

interface Identity {
  readonly name: string;
  readonly from: TestNode;
  /** The narrowest audience that takes it in. */
  readonly counts: (typeof AUDIENCES)[number];
  readonly leaf?: string;
}

/** The status of each route's answer. A stranger is held to a few calls a second, and curl waits that out. */
async function statusesOf({ from, leaf }: Identity, address: string, routes: readonly Route[]): Promise<string[]> {
  const proof = leaf ? `--cert ${paths.pki}/${leaf}.pem --key ${paths.pki}/${leaf}.pem` : '';
  const curl = `curl --silent --insecure --noproxy '*' --retry 5 --max-time 10 ${proof} -o /tmp/walk.$$ -w '%{http_code}\\n'`;
  const calls = routes.map(({ method, path }) => `${curl} -X ${method} https://${address}:${ports.daemon}${path}`);
  const statuses = (await from.run(calls.join('\n'))).split('\n');
  return routes.map((route, index) => `${nameOf(route)} ${statuses[index]}`);
}

/** Sees that both daemons serve just the declared routes, and refuse each to every caller who is less than it asks for. */
export async function walkRoutes(server: TestNode, worker: TestNode): Promise<void> {
  registerFeatures(features);
  const declared = await allRoutes();
  const identities: Identity[] = [
    { name: 'a stranger', from: worker, counts: 'anyone' },
    {
      name: "the cluster's certificate on a key that is no member's",
      from: server,
      counts: 'anyone',
      leaf: 'kubelet-client',
    },
    { name: 'a worker', from: worker, counts: 'members', leaf: 'daemon' },
    { name: 'a server', from: server, counts: 'servers', leaf: 'daemon' },
  ];
  const socket = `curl --silent --fail --unix-socket ${paths.socket} http://localhost`;
  const walk = async (target: TestNode): Promise<void> => {
    const { role, address } = await target.json<{ role: string; address: string }>(`${socket}/v1/status`);
    const own = declared.filter(({ on }) => on === undefined || role === 'server');
    const served = await target.json<{ routes: string[] }>(`${socket}/v1/routes`);
    expect(served.routes.sort(), `what a ${role} serves`).toEqual(own.map(nameOf).sort());
    const asNobody = await target.attempt(`setpriv --reuid=65534 --regid=65534 --clear-groups ${socket}/v1/status`);
    expect(asNobody.code, "curl's code for a connection that was refused").toBe(7);
    await Promise.all(
      identities.map(async (identity) => {
        const rank = AUDIENCES.indexOf(identity.counts);
        // Of these identities, only a server's is an admin.
        const closed = own.filter(
          ({ allow }) => !allow || AUDIENCES.indexOf(allow === 'admins' ? 'servers' : allow) > rank,
        );
        const refusals = closed.map((route) => `${nameOf(route)} ${route.allow ? 403 : 404}`);
        expect(await statusesOf(identity, address, closed), `${identity.name} at a ${role}`).toEqual(refusals);
      }),
    );
  };
  await Promise.all([server, worker].map(walk));
}
