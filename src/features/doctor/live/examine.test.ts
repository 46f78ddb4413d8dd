import { expect, test } from 'vitest';
import { DAY } from '../../../base/time.ts';
import type { Diagnosis } from '../../../model/finding.ts';
import type { ProgramState } from '../../../model/program-state.ts';
import { type Check, type Observation, seen } from '../../../runtime/checks/doctor.ts';
import { Analysis } from '../../explain/analysis.ts';
import { judgeDates } from './certificates.ts';
import { mergeResults } from './cluster.ts';
import { judgeDaemonStatus } from './daemon.ts';
import { judgeEtcd } from './etcd.ts';
import { runChecks } from './examine.ts';
import { judgeUse, thresholdOf } from './resources.ts';
import { flagOf } from './survey.ts';

function ids(observations: readonly Observation[]): string[] {
  return observations.flatMap((each) => ('id' in each ? `${each.id} ${each.severity ?? ''}`.trim() : []));
}

test('a check that hangs or fails is named, and the others still count', async () => {
  const checks: Check[] = [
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

test("a certificate's dates tell expiry from a wrong clock", () => {
  const certificate = { validFrom: 'Jan 1 00:00:00 2024 GMT', validTo: 'Jan 1 00:00:00 2025 GMT' };
  const on = (day: number): string[] => ids(judgeDates('a.crt', certificate, Date.UTC(2024, 0, 1) + day * DAY));
  expect([-1, 100, 350, 367].map(on)).toEqual([['clock-skew'], [], ['cert-expiring'], ['cert-expired']]);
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

test("etcd's status gives its alarms and its lack of a leader", () => {
  const status = { leaderId: undefined, errors: ['memberID:1 alarm:NOSPACE'], dbSize: 1 };
  expect(ids(judgeEtcd(status, 100))).toEqual(['etcd-quorum-lost', 'etcd-no-space']);
});

test('the last of a flag wins, in either spelling', () => {
  expect(flagOf(['--config=a', '--config', 'b', '--config-dir=c'], 'config')).toBe('b');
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

function diagnosed(log: string, status: Parameters<typeof judgeDaemonStatus>[0]): Diagnosis {
  const analysis = new Analysis().add('journal', log);
  analysis.observe(judgeDaemonStatus(status));
  return analysis.finish('holdfast');
}

function etcdIs(phase: ProgramState['phase']): ProgramState[] {
  return [{ name: 'etcd', phase, reason: '', since: '', pid: 1, restarts: 0, log: [] }];
}

test("the daemon's fault is the root cause, ahead of its symptoms and of what logs suggest", () => {
  const problem = { id: 'made-up', severity: 'fault', message: 'The data is not there.', fix: 'Mount it.' } as const;
  const log = 'nf_conntrack: table full, dropping packet';
  const { verdict, findings } = diagnosed(log, { programs: etcdIs('waiting'), problems: [problem] });
  expect(verdict).toBe('fault');
  expect(findings).toMatchObject([
    { id: 'made-up', title: 'The data is not there', fix: 'Mount it.', causedBy: undefined },
    { id: 'program-unhealthy', causedBy: 'made-up' },
    { id: 'conntrack-table-full' },
  ]);
});

test('warnings leave no doubt about a node at work, and a program that is not ready is a fault', () => {
  const problems = [{ id: 'made-up', severity: 'warning', message: 'It is old.', fix: 'Renew it.' }] as const;
  expect(diagnosed('', { programs: etcdIs('ready'), problems }).verdict).toBe('no-fault');
  expect(diagnosed('', { programs: etcdIs('unready'), problems }).verdict).toBe('fault');
});

test('a fault that is over is not the root cause', () => {
  const logAt = (time: string, line: string): string =>
    `2024-03-04T${time}+0000 node1 ${line}\n2024-03-04T10:05:00+0000 node1 doctor: now\n`;
  const typo = logAt('10:04:50', 'kube-apiserver[8]: Error: unknown flag: --event-tll');
  expect(diagnosed(typo, { programs: etcdIs('starting') }).findings[0]?.id).toBe('component-flag-invalid');
  expect(diagnosed(typo, { programs: etcdIs('waiting') }).findings[0]?.id).toBe('program-unhealthy');
  const pull = 'containerd[7]: failed to pull image: x509: certificate signed by unknown authority';
  const verdicts = ['10:04:50', '10:02:00'].map(
    (time) => diagnosed(logAt(time, pull), { programs: etcdIs('ready') }).verdict,
  );
  expect(verdicts).toEqual(['fault', 'no-fault']);
});

test('a node that answers too slowly is not called unreachable, nor the cluster well', () => {
  const { verdict, findings, nodes } = mergeResults([{ name: 'a', error: 'it did not finish', isUp: true }]);
  expect({ verdict, findings, nodes }).toEqual({
    verdict: 'unknown',
    findings: [],
    nodes: [{ name: 'a', verdict: 'timed out' }],
  });
});
