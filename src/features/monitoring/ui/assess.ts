import { isReady, type Node } from '../../../base/clients/kubernetes-types.ts';
import { isSymptom } from '../../../model/problems.ts';
import { CORDON_ANNOTATION } from '../../../model/resources.ts';
import { judgeCluster } from '../../doctor/validate/judge.ts';
import { type Flaw, type Judgement, unknown } from '../../doctor/validate/judgement.ts';
import type { Asked } from '../../doctor/validate/observation.ts';
import type { NodeOverview } from '../routes.ts';
import { type Facts, isSteady, type NodeFacts, observationOf, UNHEARD } from './facts.ts';
import { findingsOf, isFailing, type PageFinding } from './findings.ts';
import { type PoolView, poolViewOf } from './pools.ts';

export type Tone = 'good' | 'warn' | 'bad' | 'quiet';

export interface NodeView {
  readonly name: string;
  /** Undefined for a Node that holdfast does not run. */
  readonly role: string | undefined;
  readonly address: string | undefined;
  readonly answer: Asked<NodeOverview> | undefined;
  readonly lastHeard: NodeOverview | undefined;
  readonly gossip: string | undefined;
  readonly isNotReady: boolean;
  readonly cordon: 'operator' | 'roll-out' | undefined;
  /** What `holdfast validate` holds against it. */
  readonly faults: readonly Flaw[];
  /** The same, where a planned restart accounts for it. */
  readonly planned: readonly Flaw[];
  readonly health: 'healthy' | 'faulty' | 'restarting' | 'unasked';
  /** It is worth asking more often. */
  readonly isStirring: boolean;
}

/** A cluster as the page shows it. */
export interface Picture {
  readonly facts: Facts;
  readonly verdict: { readonly tone: Tone; readonly text: string };
  readonly checks: readonly (Judgement & { readonly isPlanned: boolean })[];
  readonly nodes: readonly NodeView[];
  readonly pools: readonly PoolView[];
  readonly findings: readonly PageFinding[];
  readonly wantsTrial: boolean;
}

/** The checks that rest on a trial alone. */
const TRIED = ['pod-traffic', 'services'];
/** Those that need none. */
const WATCHED = ['hosts', 'etcd', 'nodes', 'system-pods', 'gossip'];

/** A restart explains what is absent for a while. It does not explain a crash loop, or a fault that the daemon states. */
function excuser(nodes: readonly NodeFacts[]): (flaw: Flaw) => boolean {
  const planned = nodes.filter(({ isPlanned, answer }) => isPlanned && !answer?.value?.status.programs.some(isFailing));
  const names = new Set(planned.map(({ member }) => member.name));
  return (flaw) =>
    names.has(flaw.node ?? '') && (flaw.id === undefined || isSymptom(flaw) || flaw.id === 'no-programs');
}

function withoutUnheard(check: Judgement): Judgement {
  const problems = check.problems.filter(({ message }) => !message.endsWith(UNHEARD));
  return problems.length === 0 && check.result === 'failed' ? unknown(check.id, UNHEARD) : { ...check, problems };
}

function cordonOf(node: Node | undefined): NodeView['cordon'] {
  const by = node?.metadata.annotations?.[CORDON_ANNOTATION] === undefined ? 'operator' : 'roll-out';
  return node?.spec?.unschedulable ? by : undefined;
}

function nodeViews(
  { roster, nodes, api }: Facts,
  flaws: readonly Flaw[],
  isExcused: (flaw: Flaw) => boolean,
): NodeView[] {
  const known = new Map(nodes.map((node) => [node.member.name, node]));
  const objects = new Map(api.nodes.map((node) => [node.metadata.name, node]));
  const gossip = new Map(roster.gossip.value?.map(({ name, state }) => [name, state]));
  const flawsOf = new Map<string | undefined, Flaw[]>();
  for (const flaw of flaws) {
    flawsOf.set(flaw.node, [...(flawsOf.get(flaw.node) ?? []), flaw]);
  }
  return [...new Set([...known.keys(), ...objects.keys()])].map((name): NodeView => {
    const { member, answer, lastHeard, isPlanned = false } = known.get(name) ?? {};
    const [object, own] = [objects.get(name), flawsOf.get(name) ?? []];
    const faults = own.filter((flaw) => !isExcused(flaw));
    const states = [
      ['faulty', faults.length > 0],
      ['restarting', own.length > 0],
      ['unasked', member ? !answer : api.problem !== undefined],
    ] as const;
    return {
      name,
      role: member?.role,
      address: member?.address,
      answer,
      lastHeard,
      gossip: gossip.get(name),
      isNotReady: object !== undefined && !isReady(object),
      cordon: cordonOf(object),
      faults,
      planned: own.filter(isExcused),
      health: states.find(([, holds]) => holds)?.[0] ?? 'healthy',
      isStirring: own.length > 0 || isPlanned,
    };
  });
}

/** Green needs every check of `holdfast validate` to pass, and nothing to be out of service or under way. */
function verdictOf({ facts, checks, nodes, pools, findings }: Omit<Picture, 'verdict'>): Picture['verdict'] {
  const has = (wanted: PageFinding['severity']): boolean => findings.some(({ severity }) => severity === wanted);
  const verdicts = [
    ['bad', 'Not healthy', has('fault')],
    ['warn', 'Degraded', pools.some(({ problem }) => problem)],
    ['warn', 'Needs a look', has('notice')],
    ['warn', 'Rolling out', pools.some(({ state }) => state === 'updating')],
    ['warn', 'Restarting as planned', nodes.some(({ planned }) => planned.length > 0)],
    ['warn', 'Roll-out unfinished', pools.some(({ state }) => state !== 'up to date')],
    [
      'quiet',
      'Checking',
      facts.api.isBehind ||
        checks.some(({ result }) => result !== 'ok') ||
        nodes.some(({ health }) => health !== 'healthy'),
    ],
  ] as const;
  const [tone, text] = verdicts.find(([, , holds]) => holds) ?? (['good', 'Healthy'] as const);
  return { tone, text };
}

export function assess(facts: Facts): Picture {
  const observation = observationOf(facts);
  const validation = judgeCluster(observation);
  const isExcused = excuser(facts.nodes);
  const isTried = observation.members.some(
    ({ member, report }) => report.value && facts.trial?.spoilt.has(member.name) === false,
  );
  const checks = validation.checks
    .map((check) => (isTried || !TRIED.includes(check.id) ? check : unknown(check.id, 'it is still to be tried')))
    .map(withoutUnheard)
    .map((check) => ({ ...check, isPlanned: check.result === 'failed' && check.problems.every(isExcused) }));
  const flaws = checks.flatMap(({ problems }) => problems);
  const nodes = nodeViews(facts, flaws, isExcused);
  const pools = facts.api.pools.map(poolViewOf);
  const faults = flaws.filter((flaw) => !isExcused(flaw));
  const findings = findingsOf({ api: facts.api, nodes, pools, faults, warnings: validation.warnings });
  const wantsTrial =
    facts.nodes.some(
      ({ member, answer }) => facts.trial?.spoilt.has(member.name) !== false && answer && isSteady(answer),
    ) || checks.some(({ id, result }) => result === 'failed' && !WATCHED.includes(id));
  const rest = { facts, checks, nodes, pools, findings, wantsTrial };
  return { ...rest, verdict: verdictOf(rest) };
}
