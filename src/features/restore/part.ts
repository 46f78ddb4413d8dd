import * as z from 'zod';
import { settingsOn } from '../../model/config/backup.ts';
import type { NodeContext, Part } from '../../runtime/context.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { backupSchedule } from '../backups/schedule.ts';
import { etcdSpace } from '../etcd/keep-space.ts';
import { programSwitch } from '../upgrades/program-switch.ts';
import { packRelease, RELEASE_PATH } from '../upgrades/releases.ts';
import { PREPARE_PATH, VERSIONS_PATH } from '../upgrades/survey.ts';
import { removingOldVersions } from '../upgrades/tidy.ts';
import { enterEpoch } from './enter-epoch.ts';
import { EPOCH_PATH } from './epoch.ts';
import { EpochKeeper } from './epoch-keeper.ts';
import { finishingRebuild } from './finish-rebuild.ts';
import { standing } from './keep-standing.ts';

/** Epochs and upgrades on every node; on servers also backups and etcd's space. */
export async function lifecyclePart(context: NodeContext): Promise<Part> {
  const { role, retired } = context.node.value;
  const forServers = role === 'server' && retired === undefined ? [backups(context), etcdSpace(context)] : [];
  const parts = [epochs(context), standing(context), upgrades(context), ...forServers];
  return {
    tasks: parts.flatMap((part) => part.tasks ?? []),
    peer: parts.flatMap((part) => part.peer ?? []),
    status: () => Object.assign({}, ...parts.map((part) => part.status?.())),
  };
}

function epochs(context: NodeContext): Part {
  const { node, cluster, members, leading } = context;
  const keeper = new EpochKeeper({
    node,
    cluster,
    members,
    leading,
    enter: (notice, signal) => enterEpoch(context, notice, signal),
  });
  return {
    tasks: keeper.tasks,
    // The two sides of a restore do not know each other's keys.
    peer: [
      {
        method: 'GET',
        path: EPOCH_PATH,
        allow: 'anyone',
        handle: ({ query }) => keeper.answer(query.get('cluster'), Number(query.get('after'))),
      },
      { method: 'POST', path: EPOCH_PATH, allow: 'anyone', handle: ({ body }) => keeper.receive(body) },
    ],
  };
}

function upgrades(context: NodeContext): Part {
  const { current, prepare } = programSwitch(context);
  const request = z.object({ versions: z.record(z.string(), z.string()) });
  return {
    tasks: [removingOldVersions(context)],
    peer: [
      { method: 'GET', path: VERSIONS_PATH, allow: 'servers', handle: current },
      {
        method: 'POST',
        path: PREPARE_PATH,
        allow: 'servers',
        handle: ({ body, signal }) => prepare(request.parse(body).versions, signal).then(current),
      },
      {
        method: 'GET',
        path: RELEASE_PATH,
        allow: 'members',
        handle: ({ query }) => packRelease(query.get('name') ?? ''),
      },
    ],
  };
}

function backups(context: NodeContext): Part {
  const { cluster, config, ready, problems } = context;
  const { task, status } = backupSchedule({
    cluster: cluster.value,
    problems,
    settings: () => settingsOn(cluster.value, config.value.backup),
    etcdIsReady: () => ready.value.has('etcd'),
    on: [config, ready],
  });
  return { tasks: [task, onceApiAnswers(context, finishingRebuild(problems))], status: () => ({ backup: status() }) };
}
