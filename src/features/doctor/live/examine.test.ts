import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { thresholdOf } from '../../../model/eviction.ts';
import { type DoctorCheck, type Observation, seen } from '../../../runtime/checks/doctor.ts';
import { flagOf } from '../../../runtime/processes.ts';
import { doctor as ofBalancer } from '../../balancer/checks.ts';
import { doctor as ofCertificates } from '../../certificates/checks.ts';
import { Analysis } from '../../explain/analysis.ts';
import { doctor as ofHealth } from '../../health/checks.ts';
import { doctor as ofPods } from '../../pod-network/checks.ts';
import { judgeUse } from '../checks/resources.ts';
import { doctor as ofHost } from '../checks.ts';
import { diagnose } from '../routes.ts';
import { mergeResults } from './cluster.ts';
import { PRECEDENCE, runChecks } from './examine.ts';

function ids(observations: readonly Observation[]): string[] {
  return observations.flatMap((each) => ('id' in each ? `${each.id} ${each.severity ?? ''}`.trim() : []));
}

test('a check that hangs or fails is named, and the others still count', async () => {
  const checks: DoctorCheck[] = [
    { name: 'the hung one', run: () => new Promise(() => {}) },
    { name: 'the refused one', run: () => Promise.reject(Object.assign(new Error('no'), { code: 'EACCES' })) },
    { name: 'the good one', run: async () => [seen('swap-enabled', '/proc/swaps', 'on')] },
  ];
  const analysis = new Analysis();
  await runChecks(checks, { distribution: undefined, processes: [], kubelet: undefined }, 20, analysis);
  expect(analysis.finish()).toMatchObject({
    findings: [{ id: 'swap-enabled' }],
    skipped: [
      { what: 'the refused one', reason: 'it needs root' },
      { what: 'the hung one', reason: 'it did not finish within 20ms' },
    ],
  });
});

test('a table is a warning when nearly full, and a fault when full', () => {
  const at = (used: number): string[] => ids(judgeUse('conntrack-table-full', 'max', used, 100));
  expect([50, 90, 100].map(at)).toEqual([[], ['conntrack-table-full warning'], ['conntrack-table-full fault']]);
});

test('eviction thresholds are read as the kubelet reads them', () => {
  expect(['10%', '100%', '2Ki', '7', undefined].map((setting) => thresholdOf(setting, 1000))).toEqual([
    100, 0, 2048, 7, 0,
  ]);
});

test('the last of a flag wins, in either spelling', () => {
  expect(flagOf(['--config=a', '--config', 'b', '--config-dir=c'], '--config')).toBe('b');
  expect(flagOf(['shim', '-id', 'a', '-address=/b=c'], '-address')).toBe('/b=c');
  expect(flagOf(['shim', '-id', 'a'], '-address')).toBeUndefined();
});

test("a cluster's findings name their nodes, and silence and clocks are findings too", () => {
  const diagnosis = new Analysis().add('journal', 'nf_conntrack: table full, dropping packet').finish();
  const { findings, nodes } = mergeResults([
    { name: 'a', diagnosis, clockAhead: 0 },
    { name: 'b', diagnosis, clockAhead: 60_000 },
    { name: 'c', error: 'it does not answer' },
  ]);
  expect(findings.map(({ id }) => id).sort()).toEqual(['clock-skew', 'conntrack-table-full', 'node-unreachable']);
  expect(findings.find(({ id }) => id === 'conntrack-table-full')?.hosts).toEqual(['a', 'b']);
  expect(nodes.map(({ verdict }) => verdict)).toEqual(['fault', 'fault', 'unreachable']);
});

test('a node that answers too slowly is not called unreachable, nor the cluster well', () => {
  const { verdict, findings, nodes } = mergeResults([{ name: 'a', error: 'it did not finish', isUp: true }]);
  expect({ verdict, findings, nodes }).toEqual({
    verdict: 'unknown',
    findings: [],
    nodes: [{ name: 'a', verdict: 'timed out' }],
  });
});

test('each check that has a precedence exists', () => {
  const names = [...ofBalancer, ...ofCertificates, ...ofHealth, ...ofPods, ...ofHost].map(({ name }) => name);
  expect(PRECEDENCE.filter((name) => !names.includes(name))).toEqual([]);
});

const sent = (diagnosis: object): unknown => JSON.parse(JSON.stringify({ diagnosis, time: 1 }));

test("a diagnosis passes its route's schema whole", async () => {
  const log = await readFile(new URL('../../explain/fixtures/examples.txt', import.meta.url), 'utf8');
  const diagnosis = new Analysis().add('journal', log).finish();
  expect(diagnosis.findings.length).toBeGreaterThan(20);
  expect(diagnose.answer.parse(sent(diagnosis))).toEqual(sent(diagnosis));
});

test("a later release's verdict is not taken for health, and half an answer is refused", () => {
  const { diagnosis } = diagnose.answer.parse(sent({ ...new Analysis().finish(), verdict: 'degraded' }));
  expect(mergeResults([{ name: 'a', diagnosis, clockAhead: 0 }]).verdict).toBe('unknown');
  expect(diagnose.answer.safeParse(sent({ verdict: 'no-fault' })).success).toBe(false);
});

test('a cluster of which no node was asked is not called well', () => {
  expect(mergeResults([]).verdict).toBe('unknown');
});
