// It needs ingress turned on.
import { afterAll, expect, test } from 'vitest';
import { MINUTE } from '../../src/base/time.ts';
import { chartState, helmObject, packChart, SHOWS_VALUES, writeManifest } from '../support/charts.ts';
import { eventually, lab } from '../support/scenario.ts';
import { webService } from '../support/workload.ts';

const HOST = 'charted.example.org';
const ingress = {
  apiVersion: 'networking.k8s.io/v1',
  kind: 'Ingress',
  metadata: { name: 'charted' },
  spec: {
    tls: [{ hosts: [HOST], secretName: 'charted-tls' }],
    rules: [
      {
        host: HOST,
        http: {
          paths: [{ path: '/', pathType: 'Prefix', backend: { service: { name: 'charted', port: { number: 80 } } } }],
        },
      },
    ],
  },
};
const chartContent = (
  await packChart({
    'templates/values.yaml': SHOWS_VALUES,
    'templates/web.yaml': [...webService('charted'), ingress].map((each) => JSON.stringify(each)).join('\n---\n'),
    'templates/check.yaml': '{{ if .Values.broken }}{{ fail "the values are wrong" }}{{ end }}',
  })
).toString('base64');
const chart = (set: object): object =>
  helmObject('HelmChart', 'charted', {
    chartContent,
    targetNamespace: 'default',
    valuesContent: 'a: chart\nb: chart',
    set,
  });
const config = helmObject('HelmChartConfig', 'charted', { valuesContent: 'b: config' });
/** The folder prunes nothing once it is empty. */
const anchor = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'charted-anchor' } };
const untilState = (state: RegExp): Promise<void> =>
  eventually(async () => expect(await chartState(lab.node('server1'), 'charted')).toMatch(state), { timeout: MINUTE });

afterAll(async () => {
  await lab.node('server1').run(`rm -f /var/lib/holdfast/manifests/charted.json /tmp/charted.*
    kubectl delete --ignore-not-found configmap/charted-anchor secret/charted-tls`);
});

test('a HelmChart in the manifests folder is installed with its config, and its Ingress is served with its certificate', async () => {
  const server = lab.node('server1');
  await writeManifest(server, 'charted.json', chart({ c: 1 }), config, anchor);
  await server.run(`cd /tmp
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout charted.key -out charted.crt \
      -subj /CN=${HOST} -addext subjectAltName=DNS:${HOST}
    kubectl create secret tls charted-tls --cert=charted.crt --key=charted.key`);
  await untilState(/^Deployed: revision 1 /);
  expect(await lab.kubectl('get configmap charted -o jsonpath={.data.values}')).toBe(
    '{"a":"chart","b":"config","c":1}',
  );
  const fetch = `address=$(kubectl get ingress charted -o 'jsonpath={.status.loadBalancer.ingress[0].ip}')
    curl -fsS -m 3 --noproxy '*' --cacert /tmp/charted.crt --resolve ${HOST}:443:$address https://${HOST}/`;
  expect(await eventually(() => server.run(fetch), { timeout: MINUTE })).toBe('hello from charted');
});

test('a HelmChart outside kube-system is refused', async () => {
  await lab.apply(helmObject('HelmChart', 'tenant', { chartContent }, { namespace: 'default' }));
  await eventually(async () =>
    expect(await lab.kubectl('get helmchart tenant -n default -o jsonpath={.status.message}')).toContain(
      'only HelmCharts in kube-system',
    ),
  );
  expect(await lab.kubectl('get secrets -n default -l owner=helm,name=tenant -o name')).toBe('');
  await lab.kubectl('delete helmchart tenant -n default');
});

test("a failed upgrade shows Helm's error and leaves the release, which goes with its file", async () => {
  const server = lab.node('server1');
  await writeManifest(server, 'charted.json', chart({ broken: 'true' }), config, anchor);
  await untilState(/^Failed: .*the values are wrong/);
  await eventually(async () =>
    expect((await server.attempt('holdfast status')).stdout).toContain('the values are wrong'),
  );
  expect(await lab.kubectl('get ingress charted -o name')).toContain('charted');
  await writeManifest(server, 'charted.json', anchor);
  await untilState(/^absent/);
  expect(await lab.kubectl('get ingress,service,configmap charted --ignore-not-found')).toBe('');
});
