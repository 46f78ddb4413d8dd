import { type ComponentChildren, h, type VNode } from 'preact';
import { renderToString } from 'preact-render-to-string';
import { someOf } from '../../../base/text.ts';
import { isFault } from '../../../model/problems.ts';
import { PROGRAM_NAMES } from '../../../model/program.ts';
import { describeLock } from '../../health/lock-line.ts';
import type { Pool } from '../../rollouts/resources/pool.ts';
import type { NodeOverview } from '../routes.ts';
import { findingsOf, type PageFinding } from './findings.ts';
import type { ClusterView, NodeView } from './survey.ts';

type Tone = 'good' | 'warn' | 'bad' | 'quiet';

const EVENTS_SHOWN = 200;
const NAMES_SHOWN = 6;

const SHORT_NAMES: Readonly<Record<string, string>> = {
  'kube-apiserver': 'API',
  'kube-controller-manager': 'controllers',
  'kube-scheduler': 'scheduler',
  'kube-proxy': 'proxy',
};

/** Always a word as well as a colour. */
function badge(tone: Tone, text: string): VNode {
  return h('span', { class: `badge ${tone}` }, text) as VNode;
}

function element(tag: string, className: string | undefined, ...children: ComponentChildren[]): VNode {
  return h(tag, { class: className }, ...children) as VNode;
}

function toneOf(state: string): Tone {
  if (state === 'ready' || state === 'alive') {
    return 'good';
  }
  return /^(dead|hung|crash-looping|unresponsive)$/.test(state) ? 'bad' : 'warn';
}

function isWell({ silence, overview, gossip }: NodeView): boolean {
  const programs = overview?.status.programs ?? [];
  return (
    silence === undefined &&
    gossip === 'alive' &&
    !overview?.status.problems?.some(isFault) &&
    programs.length > 0 &&
    programs.every(({ phase }) => phase === 'ready')
  );
}

function summary({ nodes, apiProblem }: ClusterView, findings: readonly PageFinding[]): VNode[] {
  const well = nodes.filter(isWell).length;
  const faults = findings.filter(({ severity }) => severity === 'fault').length;
  return [
    badge(well === nodes.length ? 'good' : 'warn', `${well} of ${nodes.length} nodes healthy`),
    badge(apiProblem === undefined ? 'good' : 'bad', apiProblem === undefined ? 'API up' : 'API down'),
    badge(faults === 0 ? 'good' : 'bad', faults === 1 ? '1 fault' : `${faults || 'No'} faults`),
  ];
}

function findingItem({ severity, title, fix, nodes }: PageFinding): VNode {
  const heading = [badge(severity === 'fault' ? 'bad' : 'warn', severity), ' ', element('strong', undefined, title)];
  return element(
    'li',
    undefined,
    heading,
    element('span', 'quiet', ` on ${someOf(nodes, NAMES_SHOWN)}`),
    element('p', undefined, fix),
  );
}

function programCell(program: NodeOverview['status']['programs'][number] | undefined): VNode {
  if (!program) {
    return element('td', 'quiet', '–');
  }
  const { phase, restarts } = program;
  const state = phase === 'ready' ? element('span', 'good', phase) : badge(toneOf(phase), phase);
  return element(
    'td',
    undefined,
    state,
    restarts > 0 && element('small', undefined, restarts === 1 ? '1 restart' : `${restarts} restarts`),
  );
}

function nodeRows(node: NodeView): VNode {
  const { name, role, address, gossip, silence, overview } = node;
  const { programs = [], leading, maintenance, versions } = overview?.status ?? {};
  const facts = [
    role,
    leading && !silence && 'leading',
    maintenance && 'in maintenance',
    address,
    versions?.kubernetes,
  ];
  const cells =
    silence === undefined
      ? PROGRAM_NAMES.map((wanted) => programCell(programs.find((program) => program.name === wanted)))
      : h('td', { colSpan: PROGRAM_NAMES.length, class: 'prose' }, badge('bad', 'no answer'), ` ${silence}`);
  const reasons = silence === undefined ? programs.filter(({ phase, reason }) => phase !== 'ready' && reason) : [];
  return element(
    'tbody',
    'filtered',
    element(
      'tr',
      undefined,
      h('th', { scope: 'row' }, name, element('small', undefined, facts.filter(Boolean).join(' · '))),
      element('td', undefined, gossip === 'alive' ? element('span', 'good', gossip) : badge(toneOf(gossip), gossip)),
      cells,
    ),
    reasons.map((program) =>
      element(
        'tr',
        'reason',
        h('td', { colSpan: PROGRAM_NAMES.length + 2, class: 'prose' }, `${program.name}: ${program.reason}`),
      ),
    ),
  );
}

function tableHead(titles: readonly string[]): VNode {
  const cells = titles.map((title) => h('th', { scope: 'col' }, title));
  return element('thead', undefined, element('tr', undefined, cells));
}

/** Nodes in trouble first, then servers, then by name with numbers in order. */
function nodeTable(nodes: readonly NodeView[]): VNode[] {
  const rank = (node: NodeView): number => (isWell(node) ? 2 : 0) + (node.role === 'server' ? 0 : 1);
  const { compare } = new Intl.Collator('en', { numeric: true });
  const sorted = nodes.toSorted((one, other) => rank(one) - rank(other) || compare(one.name, other.name));
  return [
    tableHead(['Node', 'gossip', ...PROGRAM_NAMES.map((name) => SHORT_NAMES[name] ?? name)]),
    ...sorted.map(nodeRows),
  ];
}

function poolItem({ metadata, spec, status }: Pool, stale: boolean): VNode {
  const { machineCount = 0, updatedMachineCount = 0, halt, nodes = [] } = status ?? {};
  const moving = updatedMachineCount < machineCount ? badge('warn', 'updating') : badge('good', 'up to date');
  const state = halt ? badge('bad', 'halted') : spec?.paused ? badge('warn', 'paused') : moving;
  const count = ` ${updatedMachineCount} of ${machineCount} nodes${stale ? ', when the API last answered' : ''}`;
  const waits = nodes
    .slice(0, 3)
    .map(({ name, state, waitingFor }) => `${name}: ${state}${waitingFor ? ` (${waitingFor})` : ''}`);
  return element(
    'li',
    undefined,
    [element('strong', undefined, metadata.name), ' ', state, element('span', 'quiet', count)],
    h('progress', {
      max: machineCount || 1,
      value: machineCount ? updatedMachineCount : 1,
      'aria-label': metadata.name,
    }),
    (halt ? [`${halt.node}: ${halt.reason}`] : waits).map((line) => element('p', undefined, line)),
  );
}

/** By the word of a server that answers now: an old answer may name a holder that has long finished. */
function lockItems(nodes: readonly NodeView[]): VNode[] {
  const seen = nodes.find(({ silence, overview }) => silence === undefined && overview?.status.disruption);
  const line = describeLock(seen?.overview?.status.disruption);
  return line ? [element('li', undefined, line)] : [];
}

function eventTable(nodes: readonly NodeView[]): VNode[] {
  const events = nodes.flatMap(({ name, overview }) =>
    (overview?.events ?? []).map((event) => ({ ...event, node: name })),
  );
  const newest = events.sort((one, other) => (one.time < other.time ? 1 : -1)).slice(0, EVENTS_SHOWN);
  const rows = newest.map(({ time, node, component, message, requestedBy }) => {
    const cells = [time.slice(0, 19).replace('T', ' '), node, component].map((text) => element('td', undefined, text));
    const asker = requestedBy && element('span', 'quiet', ` (asked by ${requestedBy})`);
    return element('tbody', 'filtered', element('tr', undefined, cells, element('td', 'prose', message, asker)));
  });
  return [tableHead(['Time (UTC)', 'Node', 'Part', 'What happened']), ...rows];
}

function orElse(items: readonly VNode[], text: string): readonly VNode[] {
  return items.length > 0 ? items : [element('li', 'quiet', text)];
}

/** The inner HTML of each live part of the page, by its id. Preact escapes every text, wherever it came from. */
export function renderSections(view: ClusterView): Record<string, string> {
  const findings = findingsOf(view);
  const stale = view.apiProblem !== undefined;
  const sections = {
    cluster: [element('span', undefined, view.clusterName)],
    seen: [element('span', undefined, `Seen from ${view.seenFrom} at ${view.time.slice(11, 19)} UTC`)],
    summary: summary(view, findings),
    findings: orElse(findings.map(findingItem), 'Nothing is wrong that holdfast knows of.'),
    nodes: nodeTable(view.nodes),
    rollouts: [
      ...lockItems(view.nodes),
      ...orElse(
        view.pools.map((pool) => poolItem(pool, stale)),
        stale ? 'Unknown while the API is down.' : 'No pools yet.',
      ),
    ],
    events: eventTable(view.nodes),
  };
  return Object.fromEntries(
    Object.entries(sections).map(([id, nodes]) => [id, nodes.map((node) => renderToString(node)).join('')]),
  );
}
