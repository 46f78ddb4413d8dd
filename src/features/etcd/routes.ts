import * as z from 'zod';
import { MINUTE } from '../../base/time.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

const amongServers = { method: 'POST', allow: 'servers', on: 'servers', request: nothing, answer: nothing } as const;

/** Answers a member only if this server's etcd is in quorum. A node that is no longer one learns that it may go on. */
export const inQuorum = route({ ...amongServers, method: 'GET', path: '/v1/leave/ready', allow: 'anyone' });

/** One server's etcd as that server sees it. Its client port is on loopback, so only its own daemon can ask. */
export const etcdReport = route({
  ...amongServers,
  method: 'GET',
  path: '/v1/etcd/report',
  answer: z.discriminatedUnion('state', [
    z.object({ state: z.literal('down'), reason: z.string() }),
    // It runs, but serves no client until it has been part of a quorum once.
    z.object({ state: z.literal('starting') }),
    z.object({
      state: z.enum(['in-quorum', 'no-quorum', 'learner']),
      status: z.object({
        memberId: z.string(),
        clusterId: z.string(),
        version: z.string(),
        leaderId: z.string().optional(),
        isLearner: z.boolean(),
        revision: z.number(),
        raftTerm: z.number(),
        raftIndex: z.number(),
        raftAppliedIndex: z.number(),
        dbSize: z.number(),
        dbSizeInUse: z.number(),
        errors: z.array(z.string()),
      }),
      members: z.array(
        z.object({ id: z.string(), name: z.string(), peerUrls: z.array(z.string()), isLearner: z.boolean() }),
      ),
      alarms: z.array(z.object({ memberId: z.string(), alarm: z.string() })),
    }),
  ]),
});

/** Adds the caller as a learner. `peers` names all members; with `voter`, the caller's data is a voter's already. */
export const enter = route({
  ...amongServers,
  path: '/v1/etcd/enter',
  answer: z.object({ peers: z.array(z.string()), voter: z.boolean().optional() }),
});

export const promote = route({
  ...amongServers,
  path: '/v1/etcd/promote',
  request: z.object({ fit: z.boolean() }),
  answer: z.object({ outcome: z.enum(['voter', 'learner', 'not-a-member']) }),
});

/** Has etcd's leader pass its lead to another member. */
export const handOver = route({
  ...amongServers,
  path: '/v1/etcd/hand-over',
  request: z.object({ to: z.string().regex(/^\d{1,20}$/) }),
});

export const sample = route({
  ...amongServers,
  path: '/v1/etcd/sample',
  request: z.object({ hashAt: z.int().optional() }),
  answer: z.object({
    memberId: z.string().max(20),
    clusterId: z.string().max(20),
    version: z.string().max(100),
    /** From a linearizable read: the member has applied all that the cluster had committed when it was asked. */
    revision: z.int(),
    appliedIndex: z.int(),
    /** Of the history from `compacted` up to the revision that was asked for, if the member has that. */
    hash: z.object({ at: z.int(), compacted: z.int(), value: z.int() }).optional(),
  }),
});

/** On the server that is to start over. */
export const rejoin = route({
  method: 'POST',
  path: '/v1/etcd/rejoin',
  local: true,
  on: 'servers',
  request: z.object({ checkOnly: z.boolean(), requestedBy: z.string().max(300) }),
  answer: nothing,
  timeout: 5 * MINUTE,
});

/** On another server, which takes the caller's member out. */
export const release = route({
  ...amongServers,
  path: '/v1/etcd/release',
  request: rejoin.request,
  timeout: 2 * MINUTE,
});

/** One member's database, in bytes. */
export const space = route({
  ...amongServers,
  method: 'GET',
  path: '/v1/etcd/space',
  answer: z.object({
    size: z.number(),
    inUse: z.number(),
    quota: z.number(),
    diskFree: z.number(),
    defragmenting: z.boolean(),
  }),
});

export const defragment = route({ ...amongServers, path: '/v1/etcd/defragment', timeout: 11 * MINUTE });
