import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { runCommand, tryCommand } from '../../src/base/command.ts';
import { formatMetrics } from '../../src/base/prometheus.ts';
import { DAY, HOUR } from '../../src/base/time.ts';
import { newKey, publicKeyOf } from '../../src/base/x509/keys.ts';
import { backupFamilies } from '../../src/features/backups/metrics.ts';
import { balancerFamilies } from '../../src/features/balancer/metrics.ts';
import { certificateFamilies } from '../../src/features/certificates/metrics.ts';
import { etcdFamilies } from '../../src/features/etcd/metrics.ts';
import { metrics as gossipMetrics } from '../../src/features/gossip/metrics.ts';
import { metrics as healthMetrics } from '../../src/features/health/metrics.ts';
import { metrics as nodeMetrics } from '../../src/features/monitoring/metrics.ts';
import { poolFamilies } from '../../src/features/rollouts/metrics.ts';
import type { Status } from '../../src/model/status.ts';
import { clientProfile } from '../../src/runtime/pki/profiles.ts';
import { selfSigned, sign } from '../../src/runtime/pki/sign.ts';

const RULES = resolve('monitoring/alerts.yaml');

/** promtool's clock starts at 0, and the alerts are looked at an hour later. */
function certificates(well: boolean): { file: string; pem: string }[] {
  const authority = selfSigned('cluster', newKey(), well ? -200 * DAY : (100 - 20 * 365) * DAY);
  const order = {
    profile: clientProfile('daemon'),
    publicKey: publicKeyOf(newKey()),
    lifetime: (well ? 210 : 110) * DAY,
  };
  return [
    { file: 'daemon.pem', pem: sign(order, authority, -100 * DAY) },
    { file: 'cluster-ca.crt', pem: authority.cert },
  ];
}

async function scrape(well: boolean, minute = 0): Promise<string> {
  const counts = { machineCount: 3, updatedMachineCount: 1, readyMachineCount: 3, unavailableMachineCount: 0 };
  const halt = well ? undefined : { node: 'a', config: 'b', resumedAt: '', reason: '' };
  const kubelet = { name: 'kubelet', reason: '', since: '', pid: 1, log: [] } as const;
  const server = { name: 'a', address: '192.0.2.1', port: 6443, connections: 2, evicted: 0 };
  const status = (): Status => ({
    name: 'a "node"\\\n',
    role: 'server',
    address: '192.0.2.1',
    clusterName: 'edge',
    epoch: 1,
    version: '0.1.0',
    versions: { kubernetes: '1.34.3' },
    leading: true,
    programs: [{ ...kubelet, phase: well ? 'ready' : 'crash-looping', restarts: well ? 1 : minute }],
    lostContainers: well ? [] : [{ id: 'c', description: '' }],
    configProblem: well ? undefined : 'bad',
    problems: [{ id: 'etcd-data', severity: well ? 'warning' : 'fault', message: '', fix: '' }],
    gossip: {
      running: true,
      members: { alive: 2, dead: Number(!well) },
      counters: { overLimit: 2 },
      traffic: { bytesSent: 1, bytesReceived: 2, dropped: { malformed: 0 } },
    },
  });
  const ofStatus = await Promise.all([nodeMetrics, healthMetrics, gossipMetrics].map((metrics) => metrics({ status })));
  return formatMetrics([
    ...ofStatus.flat(),
    ...backupFamilies(
      {
        last: new Date(well ? 0 : -2 * DAY).toISOString(),
        problem: well ? undefined : 'full',
        uploaded: new Date(well ? 0 : -2 * DAY).toISOString(),
      },
      12 * HOUR,
      true,
    ),
    ...balancerFamilies([{ ...server, condition: well ? 'ready' : 'unreachable' }]),
    ...certificateFamilies(certificates(well)),
    ...poolFamilies([
      { metadata: { name: 'worker' }, status: { ...counts, degradedMachineCount: Number(!well), halt } },
    ]),
    ...etcdFamilies(
      { dbSize: well ? 79 : 81, dbSizeInUse: 70, errors: well ? [] : ['memberID:1 alarm:NOSPACE '] },
      100,
    ),
  ]);
}

test('promtool finds nothing to say about the metrics or the rules', async () => {
  const input = await scrape(false);
  expect(await tryCommand(['promtool', 'check', 'metrics'], { input })).toEqual({ code: 0, stdout: '', stderr: '' });
  expect(await runCommand(['promtool', 'check', 'rules', RULES])).toContain('SUCCESS');
});

test('a damaged certificate file is reported, and hides no other', () => {
  const text = formatMetrics(certificateFamilies([{ file: 'kubelet.pem', pem: 'damaged' }, ...certificates(true)]));
  expect(text).toContain('holdfast_source_up{source="certificates"} 0');
  expect(text).toContain('holdfast_certificate_expiry_timestamp_seconds{certificate="daemon"');
});

/** An hour of scrapes, as promtool's input series. */
async function seriesOf(well: boolean): Promise<object[]> {
  const values = new Map([['up{job="holdfast",instance="a"}', [well ? '1+0x60' : '0+0x60']]]);
  for (let minute = 0; minute <= 60; minute++) {
    const text = await scrape(well, minute);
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
  const tests = await Promise.all(
    [true, false].map(async (well) => ({
      interval: '1m',
      input_series: await seriesOf(well),
      promql_expr_test: [{ expr, eval_time: '60m', exp_samples: well ? [] : all }],
    })),
  );
  const folder = await mkdtemp(join(tmpdir(), 'holdfast-alerts-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, 'test.yaml'), stringify({ rule_files: [RULES], tests }));
  expect(await runCommand(['promtool', 'test', 'rules', join(folder, 'test.yaml')])).toContain('SUCCESS');
});
