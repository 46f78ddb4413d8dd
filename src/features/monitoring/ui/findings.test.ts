import { expect, test } from 'vitest';
import { findingsOf } from './findings.ts';
import type { NodeView } from './survey.ts';

function nodeOf(name: string, log: string[]): NodeView {
  const problems = [{ id: 'api-unreachable', severity: 'fault', message: 'no API', fix: '' }];
  const phase = log.length > 0 ? 'crash-looping' : 'ready';
  const programs = [{ name: 'kube-apiserver', phase, reason: '', restarts: 3, log }];
  const status = { versions: {}, leading: false, lostContainers: [], programs, problems };
  const overview = { status, findings: [], events: [] };
  return { name, role: 'server', address: '192.0.2.1', gossip: 'alive', silence: undefined, overview };
}

test('a cause comes before the faults that follow from it on any node', () => {
  const nodes = [nodeOf('a', []), nodeOf('b', ['Error: unknown flag: --event-tl'])];
  const findings = findingsOf({ clusterName: '', seenFrom: 'a', time: '', nodes, pools: [], apiProblem: undefined });
  expect(findings).toMatchObject([
    { id: 'component-flag-invalid', nodes: ['b'] },
    { id: 'api-unreachable', nodes: ['a', 'b'] },
  ]);
});
