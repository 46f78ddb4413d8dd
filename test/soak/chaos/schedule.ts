import { createHash } from 'node:crypto';
import { STATE_FILES } from '../../../src/lab/accidents.ts';
import { DAEMON_UNIT, type ProgramName, unitOf } from '../../../src/model/program.ts';

export const FAULTS = [
  'kill',
  'freeze',
  'lost-exit',
  'power-cut',
  'partition',
  'packet-loss',
  'full-disk',
  'new-address',
  'lost-address',
  'missing-data',
  'deleted-object',
  'flushed-rules',
  'damaged-file',
  'mistyped-flag',
] as const;
export const ACTIVITIES = ['idle', 'join', 'rollout', 'renewal', 'backup'] as const;
export type Fault = (typeof FAULTS)[number];
export type Activity = (typeof ACTIVITIES)[number];

export const SERVERS: readonly string[] = ['server1', 'server2', 'server3'];
export const WORKERS: readonly string[] = ['worker1', 'worker2'];
/** The worker that the "join" activity resets and joins again. */
export const REJOINER = 'worker2';
/** No fault ends this server's daemon, since a restart would hide a leak. */
export const WITNESS = 'server3';

const EVERY_NODE_RUNS: readonly ProgramName[] = ['containerd', 'kubelet', 'kube-proxy', 'balancer'];
const SERVERS_RUN: readonly ProgramName[] = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

// Holdfast's definitions are left out: the MachineConfigs that go with them are the operator's to apply again.
const OBJECTS = ['dns', 'node', 'roster', 'namespace'] as const;

export interface Strike {
  readonly fault: Fault;
  readonly node: string;
  /** What "kill" and "freeze" aim at. */
  readonly unit: string;
  /** Whether "new-address" happens to a node that is off, or under a running one. */
  readonly whileOff: boolean;
  /** What "damaged-file" and "deleted-object" aim at. */
  readonly file: (typeof STATE_FILES)[number];
  readonly object: (typeof OBJECTS)[number];
  /** Milliseconds from the activity's start to the fault, and from the fault to its lifting. */
  readonly delay: number;
  readonly hold: number;
}

export interface Round {
  readonly number: number;
  /** One fault on a server and one on a worker. They overlap, and leave etcd its quorum. */
  readonly strikes: readonly [Strike, Strike];
  /** What the operator is doing meanwhile, and on which server. */
  readonly activity: Activity;
  readonly operator: string;
}

export const FAULTS_PER_ROUND = 2;

function draw(...path: readonly (string | number)[]): number {
  return createHash('sha256').update(path.join('/')).digest().readUInt32BE() / 2 ** 32;
}

function pick<T>(choices: readonly T[], chance: number): T {
  return choices[Math.floor(chance * choices.length)] as T;
}

/** Choices are dealt like cards, so that even a short run meets every one. */
function deal<T extends string>(choices: readonly T[], seed: number, index: number): T {
  const shuffle = Math.floor(index / choices.length);
  const deck = choices.toSorted((a, b) => draw(seed, shuffle, a) - draw(seed, shuffle, b));
  return deck[index % choices.length] as T;
}

const NEED_A_MEMBER: readonly Fault[] = [
  'lost-exit',
  'deleted-object',
  'flushed-rules',
  'damaged-file',
  'mistyped-flag',
];

function strikeOf(seed: number, index: number, nodes: readonly string[], activity: Activity): Strike {
  const dealt = deal(FAULTS, seed, index);
  // A worker has no etcd.
  const fault = dealt === 'missing-data' && nodes === WORKERS ? 'damaged-file' : dealt;
  const programs = nodes === SERVERS ? [...EVERY_NODE_RUNS, ...SERVERS_RUN] : EVERY_NODE_RUNS;
  const unit = pick([DAEMON_UNIT, ...programs.map(unitOf)], draw(seed, index, 'unit'));
  const aimsAtUnit = fault === 'kill' || fault === 'freeze';
  const endsDaemon =
    ['power-cut', 'new-address', 'missing-data', 'damaged-file'].includes(fault) ||
    (aimsAtUnit && unit === DAEMON_UNIT);
  // A node that has just been reset has no program to aim at.
  const missesRejoiner = activity === 'join' && (aimsAtUnit || NEED_A_MEMBER.includes(fault));
  const spared = [endsDaemon && WITNESS, missesRejoiner && REJOINER];
  const targets = nodes.filter((node) => !spared.includes(node));
  return {
    fault,
    node: pick(targets, draw(seed, index, 'node')),
    unit,
    whileOff: draw(seed, index, 'off') < 0.5,
    file: pick(STATE_FILES, draw(seed, index, 'file')),
    // The tokens go with the namespace, for good.
    object: pick(
      OBJECTS.filter((object) => activity !== 'join' || object !== 'namespace'),
      draw(seed, index, 'object'),
    ),
    delay: Math.round(draw(seed, index, 'delay') * 2000),
    // Most faults are short. Some last until gossip and the lease holders have given the node up.
    hold: Math.round(1000 + draw(seed, index, 'hold') ** 3 * 24_000),
  };
}

/** A round depends on the seed and its number alone, so any stretch of a run can be played again. */
export function roundOf(seed: number, number: number): Round {
  const activity = deal(ACTIVITIES, seed, number - 1);
  const index = (number - 1) * FAULTS_PER_ROUND;
  return {
    number,
    strikes: [strikeOf(seed, index, SERVERS, activity), strikeOf(seed, index + 1, WORKERS, activity)],
    activity,
    operator: pick(SERVERS, draw(seed, index, 'operator')),
  };
}

function describeStrike({ fault, node, unit, whileOff, hold, file, object }: Strike): string {
  switch (fault) {
    case 'kill':
    case 'freeze':
      return `${fault} ${unit} on ${node}`;
    case 'lost-exit':
    case 'flushed-rules':
      return `${fault} on ${node}`;
    case 'damaged-file':
      return `${fault} ${file} on ${node}`;
    case 'deleted-object':
      return `${fault} ${object}, for ${node}`;
    case 'new-address':
      return `${fault} for ${node}, ${whileOff ? 'off' : 'running'}`;
    default:
      return `${fault} on ${node} for ${Math.round(hold / 1000)} s`;
  }
}

export function describeRound({ number, strikes, activity, operator }: Round): string {
  const meanwhile = activity === 'idle' ? '' : `; during ${activity} (from ${operator})`;
  return `#${number} ${strikes.map(describeStrike).join('; ')}${meanwhile}`;
}
