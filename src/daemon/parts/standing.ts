import { statfs } from 'node:fs/promises';
import type { Kubernetes } from '../../clients/kubernetes.ts';
import type { Node } from '../../clients/kubernetes-types.ts';
import { dataPlacesOf } from '../../config/places.ts';
import { NODES } from '../../controlplane/nodes.ts';
import type { Complaint } from '../../health/problems.ts';
import { apiUnreachable, gossipCutOff, HoldOff, judgeLoops, judgeOwnNode, judgeRoom } from '../../health/standing.ts';
import type { ProgramState } from '../../health/state.ts';
import { LOOK_PATH } from '../../health/status.ts';
import { messageOf, tolerate } from '../../host/errors.ts';
import { paths } from '../../host/paths.ts';
import { ports } from '../../host/ports.ts';
import { knock } from '../../host/sockets.ts';
import { failingLoops, loop, type Task } from '../../host/tasks.ts';
import { monotonic, SECOND, sleep } from '../../host/time.ts';
import type { NodeContext, Route } from '../context.ts';

/** Updates its problems, and says whether anything is amiss. */
type Look = () => Promise<boolean>;

const CALM = 20 * SECOND;
const ALERT = 2 * SECOND;
const MEMBERS_TRIED = 3;

/** Looks seldom while all is well, often while it is not, and whenever a command is about to judge the node. */
export function watchStanding(context: NodeContext, kubeletApi: Kubernetes): { tasks: Task[]; route: Route } {
  const looks = Object.entries({
    'own Node': lookAtNode(context, kubeletApi),
    'gossip reach': lookAtGossip(context),
    'failing loops': async () => raise(context, 'loop-failing', judgeLoops(failingLoops(), monotonic())),
    'room on disk': lookAtRoom(context),
  }).map(([name, look]) => ({ name, look: shared(look) }));
  const handle = async (): Promise<object> => {
    // An API or a disk that does not answer must not hold up the command that would say so.
    await Promise.race([Promise.allSettled(looks.map(({ look }) => look())), sleep(SECOND / 2)]);
    return {};
  };
  return {
    tasks: looks.map(({ name, look }) =>
      loop({ name, interval: CALM, on: [context.ready] }, async () => ((await look()) ? ALERT : undefined)),
    ),
    route: { method: 'POST', path: LOOK_PATH, handle },
  };
}

function shared(look: Look): Look {
  let running: Promise<boolean> | undefined;
  return () => {
    running ??= look().finally(() => {
      running = undefined;
    });
    return running;
  };
}

function raise({ problems }: NodeContext, id: string, complaint: Complaint | undefined): boolean {
  problems.set(id, complaint);
  return complaint !== undefined;
}

function isStarting(state: ProgramState | undefined): boolean {
  return state?.phase === 'waiting' || state?.phase === 'starting';
}

function ageOf(state: ProgramState | undefined): number | undefined {
  if (state?.phase === 'ready') {
    return Date.now() - Date.parse(state.since);
  }
  return isStarting(state) ? 0 : undefined;
}

/** It asks with the kubelet's credential, so it fails when the kubelet would. */
function lookAtNode(context: NodeContext, api: Kubernetes): Look {
  // Longer than a change of etcd's leader or of the balancer's server takes.
  const outage = new HoldOff(8 * SECOND);
  const stateOf = (program: string): ProgramState | undefined =>
    context.states.value.find(({ name }) => name === program);
  return async () => {
    const { name, registered, retired } = context.node.value;
    let found: Partial<ReturnType<typeof judgeOwnNode>> = {};
    let failure: Complaint | undefined;
    // Until these have started there is nothing to reach, and their own states say so.
    const early = !context.ready.value.has('balancer') || isStarting(stateOf('kube-apiserver'));
    if (registered && !retired && !early) {
      try {
        const node = await api.find<Node>(`${NODES}/${name}`, { timeout: 4 * SECOND, waitWhenThrottled: false });
        const kubeletAge = ageOf(stateOf('kubelet'));
        found = judgeOwnNode({ name, node, kubeletAge, hasOwnNetwork: context.cluster.value.network === 'builtin' });
      } catch (error) {
        failure = apiUnreachable(messageOf(error));
      }
    }
    raise(context, 'api-unreachable', outage.pass(failure, monotonic()));
    const amiss = (['node-missing', 'node-not-ready'] as const).map((id) => raise(context, id, found[id]));
    return outage.waiting || amiss.includes(true);
  };
}

/** Being alone is no fault while the others are off. It is one when a node that gossip cannot see answers otherwise. */
function lookAtGossip(context: NodeContext): Look {
  const isolation = new HoldOff(15 * SECOND);
  return async () => {
    const { name, retired } = context.node.value;
    const { alive = 0, suspect = 0 } = context.status().gossip?.members ?? {};
    const others = alive + suspect > 1 || retired ? [] : [...context.members.servers, ...context.members.list];
    const tried = [...new Set(others)].filter((member) => member.name !== name).slice(0, MEMBERS_TRIED);
    const answers = await Promise.all(tried.map(({ address }) => knock(address, ports.daemon, SECOND)));
    const answering = tried[answers.indexOf('open')];
    raise(context, 'gossip-cut-off', isolation.pass(answering && gossipCutOff(answering.name), monotonic()));
    return isolation.waiting;
  };
}

function lookAtRoom(context: NodeContext): Look {
  return async () => {
    const { etcd, kubelet, containerd } = dataPlacesOf(context.config.value);
    const rooms = [];
    // One at a time, so that a dead mount holds one thread at most. runc keeps each exec's settings in /tmp.
    for (const path of ['/tmp', paths.run, paths.state, etcd, kubelet, containerd]) {
      const room = await tolerate(statfs(path), 'ENOENT');
      rooms.push(...(room ? [{ ...room, path }] : []));
    }
    return raise(context, 'disk-full', judgeRoom(rooms));
  };
}
