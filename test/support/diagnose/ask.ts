import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { packageRoot } from '../../../src/lab/layout.ts';
import type { Diagnosis } from '../../../src/model/finding.ts';
import type { TestNode } from '../node.ts';

const SAVED = join(packageRoot(), '.cache/journals/diagnose');

async function ask(node: TestNode, script: string): Promise<Diagnosis> {
  const { code, stdout, stderr } = await node.attempt(script);
  expect(stdout, stderr).not.toBe('');
  const diagnosis = JSON.parse(stdout) as Diagnosis;
  expect(code).toBe(diagnosis.verdict === 'no-fault' ? 0 : 1);
  return diagnosis;
}

export function doctor(node: TestNode, options = ''): Promise<Diagnosis> {
  return ask(node, `holdfast doctor --json ${options}`);
}

/** `explain` on the node's whole unfiltered journal, every boot of it, with the logs of its pods. */
export function explain(node: TestNode): Promise<Diagnosis> {
  return ask(node, 'mkdir -p /var/log/pods; journalctl --no-pager | holdfast explain --json - /var/log/pods');
}

export function faultsOf({ findings }: Diagnosis): string[] {
  const faults = findings.filter(({ severity }) => severity === 'fault');
  return faults.map(({ id, evidence }) => `${id}: ${evidence[0]?.text}`);
}

export function expectRoot(diagnosis: Diagnosis, id: string): void {
  expect(diagnosis.findings[0], faultsOf(diagnosis).join('\n')).toMatchObject({ id, severity: 'fault' });
}

/** Keeps what `explain` was given, so that a change to the catalogue can be tried on it without a lab. */
export async function saveLogs(node: TestNode, label: string): Promise<void> {
  const archive = await node.run(`
    mkdir -p /var/log/pods
    journalctl --no-pager > /var/log/journal.txt
    tar -C /var/log -cz journal.txt pods | base64 -w0
  `);
  await mkdir(SAVED, { recursive: true });
  await writeFile(join(SAVED, `${label}.tar.gz`), Buffer.from(archive, 'base64'));
}

export async function expectHealthy(node: TestNode, label: string): Promise<void> {
  await saveLogs(node, `healthy.${label}`);
  const [fromLogs, live] = await Promise.all([explain(node), doctor(node)]);
  expect(faultsOf(fromLogs)).toEqual([]);
  expect(faultsOf(live)).toEqual([]);
  expect(live.skipped).toEqual([]);
  expect(live.verdict, JSON.stringify(live.findings)).toBe('no-fault');
}
