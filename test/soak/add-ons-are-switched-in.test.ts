// The settings of docs/add-ons.md, changed in a running cluster. Only the server's config is ever touched.
import { expect, test } from 'vitest';
import { findProgram } from '../../src/base/command.ts';
import { paths } from '../../src/model/paths.ts';
import { DROP_IN } from '../support/config.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, workers: 1 });
const [server, worker] = [lab.node('server1'), lab.node('worker1')];
const namespace = 'kube-system';
const system = (words: string): Promise<string> => lab.kubectl(`--namespace=${namespace} ${words}`);

async function reloadWith(config: object): Promise<void> {
  await server.write(DROP_IN, JSON.stringify(config));
  await server.run('holdfast config reload');
}

function lookUp(name: string, at = '10.96.0.10'): Promise<string> {
  const script = `const resolver = new dns.promises.Resolver({ timeout: 700, tries: 1 });
    resolver.setServers(['${at}']);
    resolver.resolve4('${name}').then(([address]) => console.log(address))`;
  return worker.run(['node', '-e', script]);
}

/** What kube-prometheus-stack's Services select, their ports, and a series that its rules use. */
const SCRAPED = [
  ['etcd', { component: 'etcd' }, 2381, 'etcd_server_has_leader'],
  ['controller-manager', { component: 'kube-controller-manager' }, 10257, 'workqueue_adds_total'],
  ['scheduler', { component: 'kube-scheduler' }, 10259, 'scheduler_pending_pods'],
  ['proxy', { 'k8s-app': 'kube-proxy' }, 10249, 'kubeproxy_sync_proxy_rules_duration_seconds_count'],
] as const;

test("Prometheus scrapes the endpoints of kube-prometheus-stack's Services", async () => {
  await reloadWith({ metrics: { controlPlane: true } });
  await lab.apply(
    ...SCRAPED.map(([name, selector, port]) => ({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name, namespace },
      spec: { clusterIP: 'None', selector, ports: [{ port }] },
    })),
  );
  const token = await server.run(`kubectl create serviceaccount prometheus >&2
    kubectl create clusterrole scraper --verb=get --non-resource-url=/metrics >&2
    kubectl create clusterrolebinding scraper --clusterrole=scraper --serviceaccount=default:prometheus >&2
    kubectl create token prometheus`);
  // Debian's Prometheus is built without Kubernetes' discovery, so it is handed the endpoints.
  const jobs = SCRAPED.map(([name, , port]) =>
    eventually(async () => {
      const query = `-l kubernetes.io/service-name=${name} -o jsonpath={.items[*].endpoints[*].addresses[0]}`;
      const addresses = (await system(`get endpointslices ${query}`)).split(' ').filter(Boolean);
      expect(addresses, name).toHaveLength(name === 'proxy' ? 2 : 1);
      const tls = { scheme: 'https', tls_config: { insecure_skip_verify: true }, bearer_token: token };
      const targets = addresses.map((address) => `${address}:${port}`);
      return { job_name: name, static_configs: [{ targets }], ...(port > 10250 ? tls : {}) };
    }),
  );
  const config = { global: { scrape_interval: '1s' }, scrape_configs: await Promise.all(jobs) };
  await worker.write('/root/prometheus.yml', JSON.stringify(config));
  const program = await lab.share((await findProgram('prometheus', process.env.PATH)) ?? 'prometheus');
  await worker.run(`systemd-run --quiet --unit=prometheus ${program} --config.file=/root/prometheus.yml \
    --storage.tsdb.path=/var/prometheus --web.listen-address=127.0.0.1:9090`);
  for (const [name, , , series] of SCRAPED) {
    const query = `count(count by (instance) (${series}{job="${name}"}))`;
    await eventually(async () => {
      const answer = await worker.json(['curl', '-sf', 'http://127.0.0.1:9090/api/v1/query', '-d', `query=${query}`]);
      expect(answer, name).toHaveProperty('data.result.0.value.1', name === 'proxy' ? '2' : '1');
    });
  }
  await worker.run('systemctl stop prometheus');
  const anonymous = `curl -sk -o /dev/null -w '%{http_code}' https://${await server.address()}:10259/metrics`;
  expect(await worker.run(anonymous)).toBe('403');
});

test('with kube-proxy off its unit and rules go from every node, and they come back', async () => {
  const scraped = { metrics: { controlPlane: true } };
  await reloadWith({ ...scraped, kubeProxy: { enabled: false } });
  for (const node of [server, worker]) {
    await eventually(async () => expect(await node.run('holdfast events')).toContain("kube-proxy's packet rules"));
    expect(await node.run('iptables-save')).not.toContain('KUBE-SERVICES');
    expect(await node.run(`ls ${paths.units}`)).not.toContain('kube-proxy');
    await eventually(async () => expect(await node.run('holdfast status')).toContain('nothing else serves'));
  }
  expect(await system('get daemonsets')).not.toContain('kube-proxy');
  expect((await server.attempt('holdfast validate')).stdout).toContain('kubeProxy.enabled is false');
  await reloadWith(scraped);
  await eventually(async () => expect(await lookUp('kubernetes.default.svc.cluster.local')).toBe('10.96.0.1'));
});

test('CoreDNS takes a block, an override, a file and upstreams, and extra pods serve them too', async () => {
  const data = {
    'corp.server': 'corp.example:53 {\n hosts /etc/coredns/custom/corp\n}\n',
    corp: '203.0.113.1 wiki.corp.example\n',
    'api.override': 'rewrite name api.example.org kubernetes.default.svc.cluster.local\n',
    // The upstream is a second server of the same CoreDNS.
    'upstream.server': '.:5353 {\n template IN A {\n answer "{{ .Name }} 5 IN A 203.0.113.2"\n }\n}\n',
  };
  const ports = [{ port: 5353, protocol: 'UDP' }];
  const extraPods = { 'holdfast.dev/dns': 'extra' };
  await lab.apply(
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'coredns-custom', namespace }, data },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'upstream', namespace },
      spec: { clusterIP: '10.96.0.53', selector: extraPods, ports },
    },
  );
  await worker.run(`mkdir -p ${paths.images}; cp ${paths.sharedStore}/coredns/*/images/coredns.tar ${paths.images}`);
  await worker.run('systemctl restart holdfast');
  const extra = { replicas: 2, nodeSelector: { 'node-role.kubernetes.io/worker': '' } };
  await reloadWith({ dns: { upstreams: '10.96.0.53:5353', extra } });
  await eventually(() => system('rollout status deployment/coredns-extra --timeout=40s'), { timeout: 5000 });
  const pod = await system('get pods -l holdfast.dev/dns=extra -o jsonpath={.items[0].status.podIP}');
  expect(await lookUp('wiki.corp.example', pod)).toBe('203.0.113.1');
  expect(await lookUp('api.example.org', pod)).toBe('10.96.0.1');
  await eventually(async () => expect(await lookUp('outside.example.net', pod)).toBe('203.0.113.2'));
  const slices = await system('get endpointslices -l kubernetes.io/service-name=kube-dns -o json');
  expect(slices).toContain(`"${pod}"`);
});

test("a Corefile in coredns-custom takes the place of holdfast's", async () => {
  const Corefile = '.:53 {\n health\n ready\n hosts {\n 203.0.113.3 only.example\n }\n}\n';
  await lab.apply({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'coredns-custom', namespace },
    data: { Corefile },
  });
  await system('delete pods -l holdfast.dev/dns=extra --wait=false');
  await eventually(async () => expect(await lookUp('only.example')).toBe('203.0.113.3'));
});

test('with scraping off again its pods go, and the ports close', async () => {
  await eventually(async () => expect(await system('get daemonsets')).not.toContain('scrape'));
  await eventually(async () => expect(await worker.run('ss -ltn')).toContain('127.0.0.1:10249'));
  expect(await server.run('ss -ltn')).toContain('127.0.0.1:2381');
});

test("CoreDNS goes when it is off, and a replacement's objects of the same names stay", async () => {
  const objects = (): Promise<string> => system('get services,daemonsets,deployments,configmaps -o name');
  await reloadWith({ dns: { enabled: false } });
  await eventually(async () => expect(await objects()).not.toMatch(/kube-dns|coredns(-extra)?$/m));
  expect(await objects()).toContain('coredns-custom');
  await system('create service clusterip kube-dns --clusterip=10.96.0.10 --tcp=53');
  // A new leader looks for holdfast's objects afresh, and only then makes what is missing.
  await server.run(
    'systemctl stop holdfast; kubectl -n kube-system delete configmap kubeadm-config; systemctl start holdfast',
  );
  await eventually(async () => expect(await objects()).toContain('kubeadm-config'));
  expect(await objects()).toContain('kube-dns');
});
