import { remembering } from '../../../base/remember.ts';
import { someOf } from '../../../base/text.ts';
import { isFault, isSymptom } from '../../../model/problems.ts';
import type { Flaw } from '../../doctor/validate/judgement.ts';
import { diagnoseLines } from '../../explain/analysis.ts';
import { describeMaintenance } from '../../health/maintenance.ts';
import { POOL_PROBLEMS } from '../../rollouts/rollout/problems.ts';
import type { ApiFacts } from './api-watch.ts';
import type { NodeView } from './assess.ts';
import type { PoolView } from './pools.ts';

const SEVERITIES = ['fault', 'notice', 'warning'] as const;

export interface PageFinding {
  readonly id?: string | undefined;
  /** A notice is no fault, but something is out of service, and the page is not green. */
  readonly severity: (typeof SEVERITIES)[number];
  readonly title: string;
  /** The words that the title rests on. */
  readonly quote?: string | undefined;
  readonly fix?: string | undefined;
  readonly nodes: readonly string[];
}

interface Evidence {
  readonly api: ApiFacts;
  readonly nodes: readonly NodeView[];
  readonly pools: readonly PoolView[];
  readonly faults: readonly Flaw[];
  readonly warnings: readonly Flaw[];
}

export function isFailing({ phase }: { readonly phase: string }): boolean {
  return phase === 'crash-looping' || phase === 'hung';
}

function findingOf(severity: PageFinding['severity'], { id, node, message, fix }: Flaw): PageFinding {
  return { id, severity, title: message, fix, nodes: node ? [node] : [] };
}

const causesIn = remembering(200, (log) => diagnoseLines(log.split('\n')).slice(0, 1));

/** A program's own last words name the cause; the doctor would add the symptoms that follow from it. */
function causesOn({ name, answer }: NodeView): PageFinding[] {
  const { status, findings = [] } = answer?.value ?? {};
  const told = (status?.programs ?? []).filter(isFailing).flatMap((program) =>
    causesIn(program.log.join('\n')).map(({ id, title, fix, evidence }) => {
      return { id, title: `${program.name}: ${title}`, quote: evidence[0]?.text, fix };
    }),
  );
  const examined = findings
    .filter((finding) => isFault(finding) && !status?.problems.some(({ message }) => message === finding.title))
    .map(({ title, line, fix }) => ({ title, quote: line, fix }));
  return (told.length > 0 ? told : examined).map((cause) => ({ ...cause, severity: 'fault', nodes: [name] }));
}

/** One dead host fails six checks. Its row has them all, and the findings only the first cause. */
function faultsOn(node: NodeView): PageFinding[] {
  const { name, answer, gossip, faults } = node;
  if (faults.length === 0) {
    return [];
  }
  if (answer?.error !== undefined) {
    const isDown = answer.how === undefined && gossip !== 'alive' && gossip !== undefined;
    const title = isDown ? 'A node is down or cut off' : 'A daemon does not answer';
    return [{ severity: 'fault', title, fix: faults.find(({ fix }) => fix)?.fix, nodes: [name] }];
  }
  const causes = causesOn(node);
  const told = causes.length > 0 ? faults.filter(({ id }) => id !== undefined) : faults;
  return [...causes, ...told.map((flaw) => findingOf('fault', flaw))];
}

function noticesOn({ name, cordon, lastHeard }: NodeView): PageFinding[] {
  const { maintenance } = lastHeard?.status ?? {};
  const notices = [
    cordon === 'operator' && { title: 'Cordoned: no new pod is placed', fix: '"holdfast uncordon NODE" ends that.' },
    maintenance && { title: 'In maintenance', quote: describeMaintenance(maintenance) },
  ];
  return notices.flatMap((notice) => (notice ? [{ ...notice, severity: 'notice', nodes: [name] }] : []));
}

function unplacedPods({ unplaced }: ApiFacts): PageFinding[] {
  const byReason = new Map<string, string[]>();
  for (const { name, why } of unplaced) {
    const names = byReason.get(why) ?? [];
    names.push(name);
    byReason.set(why, names);
  }
  return [...byReason].map(([quote, names]) => {
    const title = `${names.length === 1 ? '1 pod' : `${names.length} pods`} cannot be placed: ${someOf(names)}`;
    return { severity: 'notice', title, quote, nodes: [] };
  });
}

/** Nodes share a finding only if every word of it is the same. Faults come first, and of those the causes. */
export function findingsOf({ api, nodes, pools, faults, warnings }: Evidence): PageFinding[] {
  const names = new Set(nodes.map(({ name }) => name));
  const apiDown = { id: 'api-unreachable', title: 'The Kubernetes API does not answer', quote: api.problem };
  const ofPools = pools.flatMap(({ problem }) => (problem ? [findingOf(problem.severity, problem)] : []));
  const isUntold = ({ node = '', message }: Flaw): boolean =>
    !names.has(node) && !(api.problem !== undefined && message.endsWith(api.problem));
  // Every server repeats what is wrong with a pool.
  const isNew = ({ id = '' }: PageFinding): boolean =>
    !POOL_PROBLEMS.includes(id) || !ofPools.some((each) => each.id === id);
  const all: PageFinding[] = [
    ...nodes.flatMap(faultsOn).filter(isNew),
    ...ofPools,
    ...(api.problem === undefined ? [] : [{ ...apiDown, severity: 'fault', nodes: [] } as const]),
    ...faults.filter(isUntold).map((flaw) => findingOf('fault', flaw)),
    ...unplacedPods(api),
    ...nodes.flatMap(noticesOn),
    ...warnings.map((flaw) => findingOf('warning', flaw)).filter(isNew),
  ];
  const merged = new Map<string, PageFinding & { nodes: string[] }>();
  for (const finding of all) {
    const key = JSON.stringify([finding.severity, finding.title, finding.quote, finding.fix]);
    const first = merged.get(key) ?? { ...finding, nodes: [] };
    first.nodes.push(...finding.nodes.filter((node) => node !== first.nodes.at(-1)));
    merged.set(key, first);
  }
  const place = (finding: PageFinding): number => 2 * SEVERITIES.indexOf(finding.severity) + Number(isSymptom(finding));
  return [...merged.values()].sort((one, other) => place(one) - place(other));
}
