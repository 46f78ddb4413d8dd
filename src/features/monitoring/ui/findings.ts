import { isFault, isSymptom } from '../../../model/problems.ts';
import { diagnoseLines } from '../../explain/analysis.ts';
import type { ClusterView, NodeView } from './survey.ts';

export interface PageFinding {
  readonly id?: string | undefined;
  readonly severity: string;
  readonly title: string;
  readonly fix: string;
  readonly nodes: readonly string[];
}

type Observation = Omit<PageFinding, 'nodes'>;

const fault = (title: string, fix: string): Observation => ({ severity: 'fault', title, fix });
const warning = (title: string, fix: string): Observation => ({ severity: 'warning', title, fix });

function observationsOf({ silence, gossip, overview }: NodeView): Observation[] {
  if (silence !== undefined || !overview) {
    const fix = 'Check its power and network. If it is gone for good, run "holdfast node remove".';
    return gossip === 'dead' || gossip === 'left'
      ? [fault('A node is down or cut off', fix)]
      : [fault('A daemon does not answer', 'See "systemctl status holdfast" on that node.')];
  }
  const { programs, problems = [], lostContainers, backup, maintenance } = overview.status;
  const failing = maintenance ? [] : programs.filter(({ phase }) => phase === 'crash-looping' || phase === 'hung');
  // A program's own last words name the cause; the doctor would add the symptoms that follow from it.
  const causes = failing.flatMap(({ log }) => diagnoseLines(log).slice(0, 1));
  const examined = overview.findings.filter(({ severity }) => severity === 'fault');
  const plain = failing.map(({ name, phase }) => fault(`${name} is ${phase}`, `See "holdfast logs ${name}".`));
  return [
    ...problems.map(({ id, severity, message, fix }) => ({ id, severity, title: message, fix })),
    ...([causes, examined].find(({ length }) => length > 0) ?? plain),
    ...(lostContainers.length > 0
      ? [fault('containerd calls a dead container running', 'See "holdfast status".')]
      : []),
    ...(backup?.problem ? [warning('Backups are failing', backup.problem)] : []),
  ];
}

/** One finding for each title, with all the nodes that have it. Faults come first, and of those the causes. */
export function findingsOf({ nodes, pools, apiProblem, seenFrom }: ClusterView): PageFinding[] {
  const byTitle = new Map<string, PageFinding>();
  const add = ({ id, severity, title, fix }: Observation, node: string): void => {
    byTitle.set(title, { id, severity, title, fix, nodes: [...new Set([...(byTitle.get(title)?.nodes ?? []), node])] });
  };
  for (const node of nodes) {
    for (const observation of observationsOf(node)) {
      add(observation, node.name);
    }
  }
  if (apiProblem !== undefined) {
    add(fault('The Kubernetes API does not answer', `Run "holdfast doctor" on a server. (${apiProblem})`), seenFrom);
  }
  for (const { metadata, status } of pools) {
    if (status?.halt) {
      add(warning(`The roll-out of ${metadata.name} has halted`, 'See "holdfast rollout status".'), status.halt.node);
    }
  }
  const place = (finding: PageFinding): number => (isFault(finding) ? Number(isSymptom(finding)) : 2);
  return [...byTitle.values()].sort((one, other) => place(one) - place(other));
}
