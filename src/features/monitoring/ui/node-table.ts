import { type ComponentChildren, h, type VNode } from 'preact';
import { counted } from '../../../base/text.ts';
import { describeMaintenance } from '../../health/maintenance.ts';
import type { NodeOverview, Usage } from '../routes.ts';
import type { NodeView, Tone } from './assess.ts';
import { isFailing } from './findings.ts';
import { badge, element, tableHead, tableNote } from './html.ts';

type Program = NodeOverview['status']['programs'][number];

const MEASURES = { cpu: 'CPU', memory: 'Memory', disk: 'Disk' } as const;
const HIGH = 85;
const HEALTH = {
  faulty: ['bad', 'not healthy'],
  restarting: ['warn', 'planned restart'],
  unasked: ['quiet', 'not heard yet'],
  healthy: ['good', 'healthy'],
} as const;

function marksOf({ health, answer, isNotReady, cordon, lastHeard, gossip }: NodeView): (readonly [Tone, string])[] {
  const tone = health === 'restarting' ? 'warn' : 'bad';
  return [
    HEALTH[health],
    answer?.error !== undefined && ([tone, 'no answer'] as const),
    isNotReady && ([tone, 'NotReady'] as const),
    gossip !== undefined && gossip !== 'alive' && ([tone, `gossip: ${gossip}`] as const),
    cordon && (['warn', cordon === 'operator' ? 'cordoned' : 'cordoned for update'] as const),
    lastHeard?.status.maintenance && (['warn', 'maintenance'] as const),
  ].filter((mark) => mark !== false && mark !== undefined);
}

function factsOf({ role = 'not run by holdfast', address, answer, lastHeard }: NodeView): string {
  const facts = [role, answer?.value?.status.leading && 'leading', address, lastHeard?.status.versions.kubernetes];
  return facts.filter(Boolean).join(' · ');
}

function reasonsOf({ faults, planned, lastHeard }: NodeView): string[] {
  const { maintenance } = lastHeard?.status ?? {};
  const reasons = [...faults, ...planned].map(({ message }) => message);
  return [...new Set(reasons), ...(maintenance ? [describeMaintenance(maintenance)] : [])];
}

/** Restarts that were asked for are not counted. */
function programText({ name, phase, failures = 0 }: Program): string {
  return `${name}${phase === 'ready' ? '' : ` ${phase}`}${failures > 0 ? ` (${counted(failures, 'failure')})` : ''}`;
}

/** All the words of a node's row, for the filter. */
export function wordsOf(node: NodeView): string {
  const programs = node.answer?.value?.status.programs.map(programText) ?? [];
  return [node.name, factsOf(node), ...marksOf(node).map(([, text]) => text), ...programs, ...reasonsOf(node)].join(
    ' ',
  );
}

function programItem(program: Program): ComponentChildren {
  if (program.phase !== 'ready') {
    return badge(isFailing(program) ? 'bad' : 'warn', programText(program));
  }
  return [element('span', program.failures ? 'program warn' : 'program', programText(program)), ' '];
}

/** The hour runs from left to right, and the height is always 0 to 100%, so that nodes can be compared. */
function usageCell(samples: readonly Usage[], measure: keyof typeof MEASURES): VNode {
  const [first, last] = [samples[0], samples.at(-1)];
  const label = element('small', 'label', MEASURES[measure]);
  if (!first || !last) {
    return element('td', 'usage quiet', label, '–');
  }
  const points = samples.map((sample) => `${59 - sample.minutesAgo},${100 - sample[measure]}`).join(' ');
  const line = `${points} 60,${100 - last[measure]}`;
  const peak = Math.max(...samples.map((sample) => sample[measure]));
  const title = `${MEASURES[measure]}: at most ${peak}% in the last ${counted(first.minutesAgo + 1, 'minute')}`;
  const chart = h(
    'svg',
    { viewBox: '0 0 60 100', preserveAspectRatio: 'none', role: 'img' },
    h('title', null, title),
    h('polygon', { points: `${59 - first.minutesAgo},100 ${line} 60,100` }),
    h('polyline', { points: line }),
  );
  return element(
    'td',
    last[measure] >= HIGH ? 'usage warn' : 'usage',
    label,
    element('span', undefined, `${last[measure]}%`),
    chart,
  );
}

function nodeRows(node: NodeView): VNode {
  const { status, usage = [] } = node.answer?.value ?? {};
  const marks = marksOf(node).map(([tone, text]) => badge(tone, text));
  const reasons = reasonsOf(node).map((reason) => element('p', undefined, reason));
  return element(
    'tbody',
    undefined,
    element(
      'tr',
      undefined,
      h(
        'th',
        { scope: 'row' },
        element('strong', undefined, node.name),
        ' ',
        marks,
        element('small', undefined, factsOf(node)),
      ),
      element('td', 'programs', status?.programs.map(programItem)),
      (['cpu', 'memory', 'disk'] as const).map((measure) => usageCell(usage, measure)),
    ),
    reasons.length > 0 && element('tr', 'reason', h('td', { colSpan: 5 }, reasons)),
  );
}

/** Nodes in trouble first, then those out of service, then servers, then by name with numbers in order. */
export function nodeTable(nodes: readonly NodeView[], most: number): VNode[] {
  const rankOf = ({ health, cordon, lastHeard, role }: NodeView): number => {
    const traits = [
      health === 'faulty',
      health === 'restarting',
      cordon ?? lastHeard?.status.maintenance,
      role === 'server',
      true,
    ];
    return traits.findIndex(Boolean);
  };
  const { compare } = new Intl.Collator('en', { numeric: true });
  const sorted = nodes
    .map((node) => ({ node, rank: rankOf(node) }))
    .sort((one, other) => one.rank - other.rank || compare(one.node.name, other.node.name));
  const rest = nodes.length - most;
  return nodes.length === 0
    ? [tableNote('No matches.')]
    : [
        tableHead(['Node', 'Programs', ...Object.values(MEASURES).map((name) => `${name}, 1 h`)]),
        ...sorted.slice(0, most).map(({ node }) => nodeRows(node)),
        ...(rest > 0 ? [tableNote(`And ${counted(rest, 'more node')}. The filter finds any of them.`)] : []),
      ];
}
