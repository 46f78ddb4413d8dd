// The real Helm, started as the daemon starts it, against a repository on loopback.
import { once } from 'node:events';
import { chmod, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { runCommand } from '../../src/base/command.ts';
import { fetchChart, placeValues, withHelm } from '../../src/features/charts/helm.ts';
import { jobOf } from '../../src/features/charts/job.ts';
import { sharedStore } from '../../src/lab/layout.ts';
import { findExtra } from '../../src/runtime/store/installed.ts';
import { packChart, SHOWS_VALUES } from '../support/charts.ts';
import { fetchLabPrograms } from '../support/programs.ts';

const LOGIN = { username: 'reader', password: 'open sesame' };
const SECRETS: Record<string, Record<string, string>> = {
  login: LOGIN,
  tuned: { a: 'c: secret\nd: secret\ne: secret' },
};
const templates = { 'templates/values.yaml': SHOWS_VALUES };
let scratch: string;
let program: string;
let server: Server;
let repo: string;
let repoCA: string;
let chartContent: string;

/** The values that the chart's templates see. */
async function rendered(spec: object, configSpec?: object): Promise<unknown> {
  const metadata = { name: 'demo', namespace: 'default' };
  const job = await jobOf({ metadata, spec: { ...spec } }, { metadata, spec: { ...configSpec } }, async (_, name) => ({
    metadata,
    data: Object.fromEntries(Object.entries(SECRETS[name] ?? {}).map(([key, text]) => [key, btoa(text)])),
  }));
  const where = { prefix: [], program, folder: join(scratch, 'run'), signal: new AbortController().signal };
  return withHelm({ ...where, kubeconfig: {}, authorities: [], environment: { NO_PROXY: '*' } }, async (helm) => {
    const archive = await fetchChart(helm, job, job.spec.chartContent ?? '');
    const text = await helm.run(['template', ...(await placeValues(helm, job)), 'demo', archive]);
    return JSON.parse(parse(text).data.values);
  });
}

beforeAll(async () => {
  await fetchLabPrograms();
  program = `${(await findExtra('helm', undefined, [sharedStore()]))?.folder}/bin/helm`;
  scratch = await mkdtemp(join(tmpdir(), 'holdfast-charts-'));
  await chmod(scratch, 0o711);
  const certify = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=repo';
  await runCommand(['openssl', ...certify.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], { cwd: scratch });
  repoCA = await readFile(join(scratch, 'cert'), 'utf8');
  chartContent = (await packChart(templates)).toString('base64');
  const versions = ['1.0.0', '2.0.0'];
  const demo = versions.map((version) => ({ apiVersion: 'v2', name: 'demo', version, urls: [`${version}.tgz`] }));
  const files = new Map<string, string | Buffer>([
    ['/index.yaml', JSON.stringify({ apiVersion: 'v1', entries: { demo } })],
  ]);
  for (const version of versions) {
    files.set(`/${version}.tgz`, await packChart({ ...templates, 'values.yaml': `version: ${version}` }, version));
  }
  server = createServer(
    { cert: repoCA, key: await readFile(join(scratch, 'key')) },
    ({ url = '', headers }, response) => {
      const isKnown = headers.authorization === `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`;
      response.writeHead(isKnown ? 200 : 401).end(isKnown ? files.get(url) : '');
    },
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  repo = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
}, 600_000);

afterAll(async () => {
  server.close().closeAllConnections();
  await rm(scratch, { recursive: true });
});

test('values have the precedence that they have in k3s', async () => {
  const spec = {
    chartContent,
    valuesContent: 'a: content\nb: content\nlist: [one, two]',
    values: { b: 'values', c: 'values' },
    valuesSecrets: [{ name: 'tuned', keys: ['a'] }],
    set: { e: 'set', 'list[1]': 'x,y=z', 'dotted\\.key': '10', count: 3, on: 'true', some: '{p,q}', empty: '' },
  };
  expect(await rendered(spec, { valuesContent: 'd: config\ne: config' })).toEqual({
    ...{ a: 'content', b: 'values', c: 'secret', d: 'config', e: 'set' },
    ...{ list: ['one', 'x,y=z'], 'dotted.key': '10', count: 3, on: true, some: ['p', 'q'], empty: '' },
  });
});

test('a chart comes from a private repository, by name or by address', async () => {
  const access = { repoCA, authSecret: { name: 'login' } };
  expect(await rendered({ ...access, repo, chart: 'demo' })).toEqual({ version: '2.0.0' });
  expect(await rendered({ ...access, repo, chart: 'demo', version: '^1' })).toEqual({ version: '1.0.0' });
  expect(await rendered({ ...access, chart: `${repo}/1.0.0.tgz` })).toEqual({ version: '1.0.0' });
  await expect(rendered({ repoCA, repo, chart: 'demo' })).rejects.toThrow('401');
  const untrusted = { authSecret: access.authSecret, repo, chart: 'demo' };
  await expect(rendered(untrusted)).rejects.toThrow('unknown authority');
  expect(await rendered({ ...untrusted, insecureSkipTLSVerify: true })).toEqual({ version: '2.0.0' });
});

test("a chart's schema cannot read a file that only root may", async () => {
  const file = join(scratch, 'private.json');
  await writeFile(file, '{}', { mode: 0o600 });
  const chart = await packChart({ ...templates, 'values.schema.json': JSON.stringify({ $ref: `file://${file}` }) });
  await expect(rendered({ chartContent: chart.toString('base64') })).rejects.toThrow('permission denied');
});
