import { expect, test } from 'vitest';
import type { Diagnosis } from '../../../model/finding.ts';
import type { ProgramState } from '../../../model/program-state.ts';
import { Analysis } from '../../explain/analysis.ts';
import type { HealthStatus } from '../status.ts';
import { judgeDaemonStatus } from './daemon.ts';

function diagnosed(log: string, status: Partial<HealthStatus>): Diagnosis {
  const analysis = new Analysis().add('journal', log);
  analysis.observe(judgeDaemonStatus({ programs: [], problems: [], lostContainers: [], ...status }));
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
  const refusal = 'kubelet[7]: Unable to register node with API server: x509: certificate signed by unknown authority';
  const verdicts = ['10:04:50', '10:02:00'].map(
    (time) => diagnosed(logAt(time, refusal), { programs: etcdIs('ready') }).verdict,
  );
  expect(verdicts).toEqual(['fault', 'no-fault']);
});
