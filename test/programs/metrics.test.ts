import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { runCommand, tryCommand } from '../../src/base/command.ts';
import { formatMetrics } from '../../src/base/prometheus.ts';
import { DAY, HOUR } from '../../src/base/time.ts';
import { familiesOf, type Readings } from '../../src/features/monitoring/metrics/families.ts';

const RULES = resolve('monitoring/alerts.yaml');

/** promtool's clock starts at 0, and the alerts are looked at an hour later. */
function readings(well: boolean, minute = 0): Readings {
  const counts = { machineCount: 3, updatedMachineCount: 1, readyMachineCount: 3, unavailableMachineCount: 0 };
  const halt = well ? undefined : { node: 'a', config: 'b', resumedAt: '', reason: '' };
  const kubelet = { name: 'kubelet', reason: '', since: '', pid: 1, log: [] } as const;
  return {
    status: {
      name: 'a "node"\\\n',
      role: 'server',
      version: '0.1.0',
      versions: { kubernetes: '1.34.3' },
      leading: true,
      programs: [{ ...kubelet, phase: well ? 'ready' : 'crash-looping', restarts: well ? 1 : minute }],
      lostContainers: well ? [] : [{} as never],
      configProblem: well ? undefined : 'bad',
      problems: [{ id: 'etcd-data', severity: well ? 'warning' : 'fault', message: '', fix: '' }],
      backup: { last: new Date(well ? 0 : -2 * DAY).toISOString(), problem: well ? undefined : 'full' },
      gossip: {
        running: true,
        members: { alive: 2, dead: Number(!well) },
        counters: { overLimit: 2 },
        traffic: { bytesSent: 1, bytesReceived: 2, dropped: { malformed: 0 } },
      },
    },

    balancer: {
      format: 1,
      servers: [
        {
          name: 'a',
          address: '192.0.2.1',
          port: 6443,
          condition: well ? 'ready' : 'unreachable',
          connections: 2,
          evicted: 0,
        },
      ],
    },
    certificates: [
      { name: 'daemon', kind: 'leaf', validFrom: -100 * DAY, expiresAt: well ? 110 * DAY : 10 * DAY },
      { name: 'cluster-ca', kind: 'authority', validFrom: 0, expiresAt: well ? 7000 * DAY : 100 * DAY },
    ],
    pools: [{ metadata: { name: 'worker' }, status: { ...counts, degradedMachineCount: Number(!well), halt } }],
    etcd: { size: well ? 79 : 81, inUse: 70, quota: 100, errors: well ? [] : ['memberID:1 alarm:NOSPACE '] },
    backupInterval: 12 * HOUR,
    process: { residentBytes: 1, cpuSeconds: 0.5, startedAt: 0 },
  };
}

test('promtool finds nothing to say about the metrics or the rules', async () => {
  const input = formatMetrics(familiesOf(readings(false)));
  expect(await tryCommand(['promtool', 'check', 'metrics'], { input })).toEqual({ code: 0, stdout: '', stderr: '' });
  expect(await runCommand(['promtool', 'check', 'rules', RULES])).toContain('SUCCESS');
});

test('a damaged certificate file is reported, and hides no other', () => {
  const well = readings(true);
  const text = formatMetrics(familiesOf({ ...well, certificates: [undefined, ...(well.certificates ?? [])] }));
  expect(text).toContain('holdfast_source_up{source="certificates"} 0');
  expect(text).toContain('holdfast_certificate_expiry_timestamp_seconds{certificate="daemon"');
});

/** An hour of scrapes, as promtool's input series. */
function seriesOf(well: boolean): object[] {
  const values = new Map([['up{job="holdfast",instance="a"}', [well ? '1+0x60' : '0+0x60']]]);
  for (let minute = 0; minute <= 60; minute++) {
    const text = formatMetrics(familiesOf(readings(well, minute)));
    for (const [, name, labels, value = ''] of text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)) {
      const series = `${name}{instance="a",${labels ?? ''}}`;
      values.set(series, [...(values.get(series) ?? []), value]);
    }
  }
  return [...values].map(([series, samples]) => ({ series, values: samples.join(' ') }));
}

test("in Prometheus's own engine, every alert fires for a sick node's metrics and none for a well one's", async () => {
  const rules: { alert: string }[] = parse(await readFile(RULES, 'utf8')).groups[0].rules;
  const expr = 'count by (alertname) (ALERTS{alertstate="firing"})';
  const all = rules.map(({ alert }) => ({ labels: `{alertname="${alert}"}`, value: 1 }));
  const tests = [true, false].map((well) => ({
    interval: '1m',
    input_series: seriesOf(well),
    promql_expr_test: [{ expr, eval_time: '60m', exp_samples: well ? [] : all }],
  }));
  const folder = await mkdtemp(join(tmpdir(), 'holdfast-alerts-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, 'test.yaml'), stringify({ rule_files: [RULES], tests }));
  expect(await runCommand(['promtool', 'test', 'rules', join(folder, 'test.yaml')])).toContain('SUCCESS');
});
