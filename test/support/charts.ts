import { mkdir, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { create } from 'tar';
import { withScratchFolder } from '../../src/base/scratch.ts';
import type { ChartLine } from '../../src/features/manifests/charts.ts';
import type { TestNode } from './node.ts';

/** A chart named "demo", as "helm package" would pack it. */
export function packChart(files: Readonly<Record<string, string>>, version = '1.0.0'): Promise<Buffer> {
  return withScratchFolder(join(tmpdir(), 'holdfast-chart-'), async (cwd) => {
    const all = { 'Chart.yaml': JSON.stringify({ apiVersion: 'v2', name: 'demo', version }), ...files };
    for (const [name, text] of Object.entries(all)) {
      await mkdir(dirname(join(cwd, 'demo', name)), { recursive: true });
      await writeFile(join(cwd, 'demo', name), text);
    }
    return create({ cwd, gzip: true, portable: true }, ['demo']).concat();
  });
}

/** A template that shows the values, in a ConfigMap of the release's name. */
export const SHOWS_VALUES = `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  values: {{ toJson .Values | quote }}
`;

export function helmObject(
  kind: 'HelmChart' | 'HelmChartConfig',
  name: string,
  spec: object,
  metadata: object = {},
): object {
  return { apiVersion: 'helm.cattle.io/v1', kind, metadata: { name, namespace: 'kube-system', ...metadata }, spec };
}

export function writeManifest(server: TestNode, file: string, ...items: object[]): Promise<void> {
  return server.write(`/var/lib/holdfast/manifests/${file}`, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
}

/** As "holdfast manifests" tells it, in the form "STATE: MESSAGE". */
export async function chartState(server: TestNode, name: string): Promise<string> {
  const { charts } = JSON.parse((await server.attempt('holdfast manifests --json')).stdout) as { charts: ChartLine[] };
  const chart = charts.find((each) => each.name === `kube-system/${name}`);
  return chart ? `${chart.state}: ${chart.message}` : 'absent';
}
