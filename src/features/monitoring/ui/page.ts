import { type ComponentChildren, Fragment, h, type VNode } from 'preact';
import { renderToString } from 'preact-render-to-string';
import { counted, someOf } from '../../../base/text.ts';
import { isFault } from '../../../model/problems.ts';
import { describeLock } from '../../health/lock-line.ts';
import type { NodeView, Picture, Tone } from './assess.ts';
import { cards } from './cards.ts';
import type { PageFinding } from './findings.ts';
import { type Folded, fold } from './fold.ts';
import { badge, element, tableHead, tableNote } from './html.ts';
import { nodeTable, wordsOf } from './node-table.ts';
import type { PoolView } from './pools.ts';

/** A page is the same size whatever the cluster's. The filter reaches the rest. */
const SHOWN = { nodes: 100, events: 100, findings: 50, names: 6, behind: 3 };

function summary({ verdict, nodes, findings, facts }: Picture): ComponentChildren {
  const well = nodes.filter(({ health }) => health === 'healthy').length;
  const faults = findings.filter(isFault).length;
  const warnings = findings.filter(({ severity }) => severity === 'warning').length;
  const figures = [
    `${well} of ${nodes.length} nodes healthy`,
    facts.api.problem === undefined ? 'API up' : 'API down',
    faults === 0 ? 'No faults' : counted(faults, 'fault'),
    ...(warnings > 0 ? [counted(warnings, 'warning')] : []),
  ];
  return [
    h('strong', { id: 'verdict', class: `badge ${verdict.tone}` }, verdict.text),
    figures.map((figure) => [' ', element('span', undefined, figure)]),
  ];
}

function findingItem({ severity, title, quote, fix, nodes }: PageFinding): VNode {
  return element(
    'li',
    undefined,
    badge(severity === 'fault' ? 'bad' : 'warn', severity),
    element('strong', undefined, title),
    nodes.length > 0 && element('span', 'quiet', ` on ${someOf(nodes, SHOWN.names)}`),
    quote && element('samp', undefined, quote),
    fix && element('p', undefined, fix),
  );
}

function findingItems({ findings, verdict }: Picture): ComponentChildren {
  const rest = findings.length - SHOWN.findings;
  const none = verdict.tone === 'good' ? 'Nothing is wrong that holdfast knows of.' : 'None so far.';
  return [
    findings.slice(0, SHOWN.findings).map(findingItem),
    rest > 0 && element('li', 'quiet', `And ${rest} more, which "holdfast validate --json" lists.`),
    findings.length === 0 && element('li', 'quiet', none),
  ];
}

function checkItem({ id, result, summary, isPlanned }: Picture['checks'][number]): VNode {
  const word = isPlanned ? 'planned' : result;
  const tone = ({ ok: 'good', failed: 'bad', planned: 'warn', unknown: 'quiet' } as const)[word];
  return element(
    'li',
    undefined,
    element('span', tone, word),
    ' ',
    element('strong', undefined, id),
    ' ',
    element('span', 'quiet', summary),
  );
}

function poolItem({ name, state, problem, updated, total, behind }: PoolView, isStale: boolean): VNode {
  const calm: Tone = isStale ? 'quiet' : 'good';
  const tone = problem && isFault(problem) ? 'bad' : state === 'up to date' ? calm : 'warn';
  const count = `${updated} of ${total} nodes${isStale ? ', when the API last answered' : ''}`;
  const waits = behind
    .slice(0, SHOWN.behind)
    .map((node) => `${node.name}: ${node.state}${node.waitingFor ? ` (${node.waitingFor})` : ''}`);
  return element(
    'li',
    undefined,
    [element('strong', undefined, name), ' ', badge(tone, state), element('span', 'quiet', count)],
    state !== 'up to date' && h('progress', { max: total || 1, value: updated, 'aria-label': name }),
    (problem ? [problem.message] : waits).map((line) => element('p', undefined, line)),
  );
}

function rolloutItems({ nodes, pools, facts }: Picture): ComponentChildren {
  const isStale = facts.api.problem !== undefined;
  // By the word of a server that answers now: an old answer may name a holder that has long finished.
  const lock = describeLock(nodes.map(({ answer }) => answer?.value?.status.disruption).find(Boolean));
  return [
    lock && element('li', undefined, lock),
    pools.map((pool) => poolItem(pool, isStale)),
    pools.length === 0 && element('li', 'quiet', isStale ? 'Unknown while the API is down.' : 'No pools yet.'),
  ];
}

function eventRow({ time, since, counts, component, message, requestedBy }: Folded): VNode {
  const times = Math.max(...counts.values());
  const places = [time.slice(0, 19).replace('T', ' '), someOf([...counts.keys()].sort()), component];
  return element(
    'tr',
    undefined,
    places.map((text) => element('td', 'quiet', text)),
    element(
      'td',
      undefined,
      times > 1 && badge('quiet', `${times} times since ${since.slice(11, 19)}`),
      message,
      requestedBy && element('span', 'quiet', ` (asked by ${requestedBy})`),
    ),
  );
}

function eventTable(nodes: readonly NodeView[], matches: Matcher): VNode[] {
  const events = nodes
    .flatMap(({ name, lastHeard }) => (lastHeard?.events ?? []).map((event) => ({ ...event, node: name })))
    .filter((event) => matches(() => `${event.node} ${event.component} ${event.message} ${event.requestedBy ?? ''}`));
  const rows = fold(events, SHOWN.events).map(eventRow);
  return rows.length > 0
    ? [tableHead(['Time (UTC)', 'Node', 'Part', 'What happened']), element('tbody', undefined, rows)]
    : [tableNote(matches(() => '') ? 'Nothing yet.' : 'No matches.')];
}

type Matcher = (words: () => string) => boolean;

/** Every word of the filter must be there, in any order. */
function matcherOf(filter: string): Matcher {
  const wanted = filter.toLowerCase().match(/\S+/g);
  return (words) => {
    const text = wanted ? words().toLowerCase() : '';
    return wanted?.every((word) => text.includes(word)) ?? true;
  };
}

/** The inner HTML of each live part of the page, by its id. */
export function renderSections(picture: Picture, filter: string): Record<string, string> {
  const { roster, time } = picture.facts;
  const matches = matcherOf(filter);
  const sections = {
    cluster: roster.clusterName,
    seen: `Seen from ${roster.seenFrom} at ${new Date(time).toISOString().slice(11, 19)} UTC`,
    summary: summary(picture),
    cards: cards(picture),
    findings: findingItems(picture),
    rollouts: rolloutItems(picture),
    checks: picture.checks.map(checkItem),
    nodes: nodeTable(
      picture.nodes.filter((node) => matches(() => wordsOf(node))),
      SHOWN.nodes,
    ),
    events: eventTable(picture.nodes, matches),
  };
  return Object.fromEntries(
    Object.entries(sections).map(([id, children]) => [id, renderToString(h(Fragment, null, children))]),
  );
}
