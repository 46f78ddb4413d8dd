// What the page knows, in the form that `holdfast validate` judges.
import type { Member } from '../../../runtime/members.ts';
import type { NodeReport } from '../../doctor/routes.ts';
import type { Asked, MemberObservation, Observation } from '../../doctor/validate/observation.ts';
import { problemsIn } from '../../health/status.ts';
import type { NodeOverview } from '../routes.ts';
import type { ApiFacts } from './api-watch.ts';
import type { Roster } from './source.ts';

export interface NodeFacts {
  readonly member: Member;
  /** Undefined until its turn has come. */
  readonly answer: Asked<NodeOverview> | undefined;
  /** Its latest overview, however old. */
  readonly lastHeard: NodeOverview | undefined;
  /** A roll-out or a restart that was asked for is at work on it, or has only just ended. */
  readonly isPlanned: boolean;
}

/** The last run of what validate tries on each node: the pod network, a Service, the parts that serve applications. */
export interface Trial {
  readonly observation: Observation;
  /** The nodes that were away or unready during it or since. It says nothing of how they are now. */
  readonly spoilt: ReadonlySet<string>;
}

export interface Facts {
  readonly roster: Roster;
  readonly nodes: readonly NodeFacts[];
  readonly api: ApiFacts;
  readonly trial: Trial | undefined;
  readonly time: number;
}

/** In place of an answer that nobody has failed to give. */
export const UNHEARD = 'a server has not said yet';

/** A node that is only being drained has no reason to be away. One that rolls back has met a fault. */
const DISRUPTIVE = ['Applying', 'Rebooting', 'Verifying', 'Uncordoning'];

export function nodesInPlannedWork({ pools, problem }: ApiFacts): Set<string> {
  const atWork = pools.flatMap(({ status }) =>
    (status?.nodes ?? []).filter(({ name, state }) => DISRUPTIVE.includes(state) && name !== status?.halt?.node),
  );
  return new Set(problem === undefined ? atWork.map(({ name }) => name) : []);
}

export function isSteady({ value }: Asked<NodeOverview>): boolean {
  return value?.status.programs.every(({ phase }) => phase === 'ready') ?? false;
}

/** The node's own word as it is now, with what the last trial found there. */
function reportOf(overview: NodeOverview | undefined, bootId: string, tried: NodeReport | undefined): NodeReport {
  const told = { unreachable: [], ...tried, bootId: overview?.bootId ?? bootId };
  if (!overview) {
    return { programs: [], ...told };
  }
  const { programs, addOns = [] } = overview.status;
  const flawsOf = (addOn: string): string[] => tried?.addOns?.find(({ id }) => id === addOn)?.flaws ?? [];
  return {
    ...told,
    programs,
    problems: problemsIn(overview.status),
    addOns: addOns.map((addOn) => ({ ...addOn, flaws: flawsOf(addOn.id) })),
  };
}

/** A server's daemon probes its etcd and API server all the time. For one that is silent, or of 0.1, the trial speaks. */
function controlPlaneOf(
  { answer }: NodeFacts,
  tried: MemberObservation | undefined,
): Pick<MemberObservation, 'api' | 'etcd'> {
  const server = answer?.value?.status.programs.find(({ name }) => name === 'kube-apiserver');
  const unheard = { error: answer?.error ?? UNHEARD };
  const isClosed = tried?.api?.condition === 'unreachable' ? tried.api : undefined;
  const etcd = answer?.value?.etcd;
  if (!server) {
    // A refusal shows that the host is on. Otherwise an older answer would pass for proof of that.
    const isOn = answer?.error !== undefined && answer.how !== undefined;
    return {
      etcd: unheard,
      api: (isOn && tried?.api) || {
        condition: 'unreachable',
        reason: answer?.error === undefined ? UNHEARD : 'its daemon is silent',
      },
    };
  }
  return {
    etcd: etcd ? { value: etcd } : (tried?.etcd ?? unheard),
    api:
      server.phase === 'ready'
        ? (isClosed ?? { condition: 'ready' })
        : { condition: 'unready', reason: `the program is ${server.phase}` },
  };
}

export function observationOf({ roster, nodes, api, trial }: Facts): Observation {
  const bootIds = new Map(api.nodes.map(({ metadata, status }) => [metadata.name, status?.nodeInfo?.bootID]));
  const trials = new Map(trial?.observation.members.map((tried) => [tried.member.name, tried]));
  const stands = ({ node }: { readonly node: string }): boolean => !trial?.spoilt.has(node);
  const members = nodes.map((node): MemberObservation => {
    const { member, answer } = node;
    const whole = trials.get(member.name);
    const tried = stands({ node: member.name }) ? whole : undefined;
    const found = tried?.report.value;
    const standing = found && { ...found, unreachable: found.unreachable.filter(stands) };
    return {
      member,
      targets: tried?.targets.filter(stands) ?? [],
      report:
        answer?.error === undefined
          ? { value: reportOf(answer?.value, bootIds.get(member.name) ?? '', standing) }
          : answer,
      ...(member.role === 'server' && controlPlaneOf(node, answer?.value ? tried : whole)),
    };
  });
  const asked = <T>(value: T): Asked<T> => (api.problem === undefined ? { value } : { error: api.problem });
  return { ...trial?.observation, members, nodes: asked(api.nodes), pods: asked(api.pods), gossip: roster.gossip };
}
