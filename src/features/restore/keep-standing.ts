import { readFile } from 'node:fs/promises';
import { loop, type Task } from '../../base/tasks.ts';
import { HOUR, MINUTE, SECOND, sleep } from '../../base/time.ts';
import { dataPlacesOf } from '../../model/places.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { Refusal } from '../../runtime/routes/call.ts';
import { callServer } from '../../runtime/routes/call-peer.ts';
import { findFlaw } from '../etcd/data/inspect.ts';
import { readMemberRecord } from '../etcd/data/record.ts';
import { retiredFix } from './enter-epoch.ts';
import { POSITION_PATH, readPosition } from './position.ts';
import { revocationsFile, signOwnRevocations, verifyRevocations } from './revocations.ts';
import { signedSchema } from './signed.ts';
import { STANDING_PATH, type Standing, servesApi } from './standing.ts';

const REVOCATIONS_PATH = '/v1/epoch/revocations';

/** This node's place in its cluster: shown to its operator, and told to a host that means to restore or recover it. */
export function standing(context: NodeContext): Part {
  const isServer = context.node.value.role === 'server';
  return {
    tasks: [reporting(context), ...(isServer ? [] : [keepingRevocations(context)])],
    peer: [
      {
        method: 'GET',
        path: STANDING_PATH,
        allow: 'anyone',
        handle: ({ query }) => answer(context, query.get('cluster')),
      },
      { method: 'GET', path: REVOCATIONS_PATH, allow: 'members', handle: signOwnRevocations },
      {
        method: 'GET',
        path: POSITION_PATH,
        allow: 'servers',
        handle: () => position(context),
      },
    ],
  };
}

/** Data that this server knows to be wrong must not outbid another's. */
async function position({ config, node, cluster }: NodeContext): Promise<{ revision: number }> {
  const places = dataPlacesOf(config.value);
  const flaw = await findFlaw(places, await readMemberRecord({ node: node.value, cluster: cluster.value }));
  return flaw?.kind === 'foreign' || flaw?.kind === 'diverged' ? { revision: 0 } : readPosition(places);
}

function readAuthority(): Promise<string> {
  return readFile(pkiFiles.authority('cluster'), 'utf8');
}

async function answer({ node, cluster, members }: NodeContext, clusterId: string | null): Promise<Standing> {
  if (clusterId !== cluster.value.id) {
    throw new Refusal('this node is of another cluster');
  }
  const { role, retired } = node.value;
  const authority = await readAuthority();
  const servers = members.servers.map(async ({ name, address }) => {
    return { name, address, reached: await servesApi(address, authority) };
  });
  return {
    serves: role === 'server' && retired === undefined,
    servers: await Promise.all(servers),
    revocations: role === 'server' ? await signOwnRevocations() : await revocationsFile.read().catch(() => undefined),
  };
}

function reporting({ node, cluster, problems }: NodeContext): Task {
  return loop({ name: 'standing', interval: HOUR, on: [node] }, async () => {
    const { name, role, retired } = node.value;
    const { drillOf } = cluster.value;
    problems.set(
      'node-retired',
      retired ? { severity: 'fault', message: `${name} is retired: ${retired}`, fix: retiredFix(role) } : undefined,
    );
    const message = `this is an isolated drill of cluster ${drillOf}: it takes no scheduled backups, and runs no hook`;
    const fix = 'End it with "holdfast reset".';
    problems.set('restore-drill', drillOf ? { severity: 'warning', message, fix } : undefined);
  });
}

/** A key is revoked as it leaves the roster, so a worker asks then, at its own start, and every hour. */
function keepingRevocations({ members, node }: NodeContext): Task {
  let known = members.list;
  return loop({ name: 'revoked keys', interval: HOUR, on: [members] }, async (signal) => {
    const { list: present } = members;
    const keys = new Set(present.map(({ publicKey }) => publicKey));
    if (
      node.value.retired === undefined &&
      (present === known || known.some(({ publicKey }) => !keys.has(publicKey)))
    ) {
      // The servers learn of the revocation from the same API, at about the same time.
      await sleep(SECOND, signal);
      const call = { path: REVOCATIONS_PATH, signal };
      // Servers that are down, or of release 0.1, are asked again later.
      const list = await Promise.any(members.servers.map(({ address }) => callServer(address, call))).catch(() => {});
      if (!list) {
        return MINUTE;
      }
      const authority = await readAuthority();
      if (verifyRevocations(list, authority).length > 0) {
        await revocationsFile.write(signedSchema.parse(list));
      }
    }
    known = present;
    return HOUR;
  });
}
