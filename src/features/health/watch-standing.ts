import { statfs } from 'node:fs/promises';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Node } from '../../base/clients/kubernetes-types.ts';
import { messageOf, tolerate } from '../../base/errors.ts';
import { knock } from '../../base/sockets.ts';
import { failingLoops, loop, type Task, Trigger } from '../../base/tasks.ts';
import { someOf } from '../../base/text.ts';
import { HOUR, MINUTE, monotonic, SECOND, sleep } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';
import { dataPlacesOf } from '../../model/places.ts';
import { ports } from '../../model/ports.ts';
import type { Complaint } from '../../model/problems.ts';
import type { ProgramState } from '../../model/program-state.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { NODES } from '../../runtime/nodes.ts';
import { readAppArmor } from '../../runtime/programs/host-facts.ts';
import { readBalancerState } from '../balancer/state.ts';
import { gossip } from '../gossip/feature.ts';
import {
  apiUnreachable,
  gossipCutOff,
  HoldOff,
  judgeAppArmor,
  judgeLoops,
  judgeOwnNode,
  judgeRoom,
} from './standing.ts';

/** Updates its problems, and says whether anything is amiss. `asked`: a command waits for the outcome. */
type Look = (asked: boolean) => Promise<boolean>;

/** Between calm looks. A dear one takes a TLS handshake or the thread pool; a cheap one reads only memory. */
const CALM = { cheap: 20 * SECOND, dear: 2 * MINUTE };
const ALERT = 2 * SECOND;
const MEMBERS_TRIED = 3;
/** Longer than a change of etcd's leader or of the balancer's server takes. */
const OUTAGE = 8 * SECOND;

/** Looks seldom while all is well, often while it is not, and whenever a command is about to judge the node. */
export function watchStanding(context: NodeContext, kubeletApi: Kubernetes): { tasks: Task[]; look(): Promise<void> } {
  const lookAtLoops: Look = async () => raise(context, 'loop-failing', judgeLoops(failingLoops(), monotonic()));
  const looks = [
    { name: 'own Node', interval: CALM.dear, look: shared(lookAtNode(context, kubeletApi)) },
    { name: 'gossip reach', interval: CALM.cheap, look: shared(lookAtGossip(context)) },
    { name: 'failing loops', interval: CALM.cheap, look: lookAtLoops },
    { name: 'AppArmor', interval: HOUR, look: () => lookAtAppArmor(context) },
    { name: 'room on disk', interval: CALM.dear, look: shared(() => lookAtRoom(context)) },
  ];
  const alarmed = new Trigger();
  const lookNow = async (): Promise<void> => {
    // An API or a disk that does not answer must not hold up the command that would say so.
    await Promise.race([
      Promise.allSettled(looks.map(async ({ look }) => (await look(true)) && alarmed.fire())),
      sleep(SECOND / 2),
    ]);
  };
  return {
    tasks: looks.map(({ name, interval, look }) =>
      loop({ name, interval, on: [context.ready, alarmed] }, async () => ((await look(false)) ? ALERT : undefined)),
    ),
    look: lookNow,
  };
}

function shared(look: Look): Look {
  let running: Promise<boolean> | undefined;
  return (asked) => {
    running ??= look(asked).finally(() => {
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

/** Why no server is of use to the balancer, if that is so. Those whose etcd has no quorum still answer. */
async function serversLost(): Promise<string | undefined> {
  const state = await readBalancerState({ timeout: SECOND }).catch(() => undefined);
  const servers = state?.servers ?? [];
  const areLost = (state?.noneReadyFor ?? 0) >= OUTAGE || servers.every(({ condition }) => condition === 'unreachable');
  return servers.length > 0 && areLost ? someOf(servers.map(({ name, reason }) => `${name} (${reason})`)) : undefined;
}

/** It asks with the kubelet's credential, so it fails when the kubelet would. */
function lookAtNode(context: NodeContext, api: Kubernetes): Look {
  const outage = new HoldOff(OUTAGE);
  const stateOf = (program: string): ProgramState | undefined =>
    context.states.value.find(({ name }) => name === program);
  return async (asked) => {
    const { name, registered, retired } = context.node.value;
    let found: Partial<ReturnType<typeof judgeOwnNode>> = {};
    let failure: Complaint | undefined;
    // Until these have started there is nothing to reach, and their own states say so.
    const early = !context.ready.value.has('balancer') || isStarting(stateOf('kube-apiserver'));
    // A command cannot wait for a request to time out, and the balancer has been watching all along.
    const lost = asked && registered && !retired && !early ? await serversLost() : undefined;
    if (lost) {
      outage.expire();
      failure = apiUnreachable(lost);
    } else if (registered && !retired && !early) {
      try {
        const node = await api.find<Node>(`${NODES}/${name}`, { timeout: 4 * SECOND, waitWhenThrottled: false });
        const kubeletAge = ageOf(stateOf('kubelet'));
        found = judgeOwnNode({ name, node, kubeletAge, hasOwnNetwork: context.cluster.value.network === 'builtin' });
      } catch (error) {
        failure = apiUnreachable(messageOf(error));
      }
    }
    const isLasting = raise(context, 'api-unreachable', outage.pass(failure, monotonic()));
    if (failure && !isLasting) {
      // A look that failed does not clear the Node of what the last one found.
      return true;
    }
    const amiss = (['node-missing', 'node-not-ready'] as const).map((id) => raise(context, id, found[id]));
    return outage.waiting || amiss.includes(true);
  };
}

/** Being alone is no fault while the others are off. It is one when a node that gossip cannot see answers otherwise. */
function lookAtGossip(context: NodeContext): Look {
  const { members } = context.use(gossip);
  const isolation = new HoldOff(15 * SECOND);
  return async () => {
    const { name, retired } = context.node.value;
    const inSight = members().filter(({ state }) => state === 'alive' || state === 'suspect');
    const others = inSight.length > 1 || retired ? [] : [...context.members.servers, ...context.members.list];
    const tried = [...new Set(others)].filter((member) => member.name !== name).slice(0, MEMBERS_TRIED);
    const answers = await Promise.all(tried.map(({ address }) => knock(address, ports.daemon, SECOND)));
    const answering = tried[answers.indexOf('open')];
    raise(context, 'gossip-cut-off', isolation.pass(answering && gossipCutOff(answering.name), monotonic()));
    return isolation.waiting;
  };
}

async function lookAtAppArmor(context: NodeContext): Promise<boolean> {
  const appArmor = await readAppArmor();
  if (appArmor) {
    const files = context.programs.value.find(({ name }) => name === 'containerd')?.files ?? {};
    raise(context, 'apparmor-off', judgeAppArmor(appArmor.hasParser, Object.values(files).join('\n')));
  }
  // It does not pass by itself, so it is not worth a frequent look.
  return false;
}

async function lookAtRoom(context: NodeContext): Promise<boolean> {
  const { etcd, kubelet, containerd } = dataPlacesOf(context.config.value);
  const rooms = [];
  // One at a time, so that a dead mount holds one thread at most. runc keeps each exec's settings in /tmp.
  for (const path of ['/tmp', paths.run, paths.state, etcd, kubelet, containerd]) {
    const room = await tolerate(statfs(path), 'ENOENT');
    rooms.push(...(room ? [{ ...room, path }] : []));
  }
  return raise(context, 'disk-full', judgeRoom(rooms));
}
