// A chart: a front behind a LoadBalancer, a store that keeps a ledger on a volume and admits only the front, and strangers.
import { BUSYBOX_IMAGE } from '../../../src/features/components/sources/conda.ts';
import { paths } from '../../../src/model/paths.ts';
import { helmObject, packChart } from '../../support/charts.ts';
import { INTRUSION, VISIT } from './invariants.ts';
import { KEEPER } from './schedule.ts';
import { paceOf, type World } from './world.ts';

const ADDRESS = '192.168.240.90';
const PAGE = '8080/cgi-bin/ledger';
/** With a query it adds that entry, and without one it gives all. A whole answer ends in "ok". */
export const APPLICATION_URL: string = `http://${ADDRESS}:${PAGE}`;

function serving(script: string): string {
  return `mkdir -p /tmp/cgi-bin; cat > /tmp/cgi-bin/ledger <<'END'
#!/bin/sh
printf 'Content-Type: text/plain\\r\\n\\r\\n'
${script}
END
chmod +x /tmp/cgi-bin/ledger; exec httpd -f -p 8080 -h /tmp`;
}

const STORE = serving(`touch /data/ledger
if [ -z "$QUERY_STRING" ]; then cat /data/ledger; else echo " $QUERY_STRING" >> /data/ledger; fi && echo ' ok'`);
const FRONT = serving(`exec timeout 2 wget -qO- "http://store:${PAGE}?$QUERY_STRING"`);
// All three calls are made alike, so the one that gets through shows that the other two could.
const stranger = (
  pace: number,
): string => `call() { timeout 1 wget -qO /dev/null "http://$1:${PAGE}?$2-$HOSTNAME" 2> /dev/null; }
while :; do call front ${VISIT}; call store ${INTRUSION}; call store-pods ${INTRUSION}; sleep ${pace / 5}; done`;

function workload(kind: string, app: string, script: string, spec: object, pod: object = {}, container = {}): object {
  const labels = { app };
  const containers = [{ name: app, image: BUSYBOX_IMAGE, command: ['sh', '-c', script], ...container }];
  const template = { metadata: { labels }, spec: { terminationGracePeriodSeconds: 1, containers, ...pod } };
  const selector = { matchLabels: labels };
  return { apiVersion: 'apps/v1', kind, metadata: { name: app }, spec: { selector, template, ...spec } };
}

function service(name: string, app: string, spec: object = {}): object {
  const ports = [{ port: 8080 }];
  return { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { selector: { app }, ports, ...spec } };
}

const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '10Mi' } } };
const OBJECTS = [
  workload(
    'StatefulSet',
    'store',
    STORE,
    { serviceName: 'store-pods', volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }] },
    { nodeSelector: { 'kubernetes.io/hostname': KEEPER } },
    { volumeMounts: [{ name: 'data', mountPath: '/data' }] },
  ),
  workload('Deployment', 'front', FRONT, { replicas: 2 }),
  service('store', 'store'),
  service('store-pods', 'store', { clusterIP: 'None' }),
  service('front', 'front', { type: 'LoadBalancer', loadBalancerIP: ADDRESS }),
  {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name: 'store' },
    spec: {
      podSelector: { matchLabels: { app: 'store' } },
      ingress: [{ from: [{ podSelector: { matchLabels: { app: 'front' } } }] }],
    },
  },
];

export async function deployApplication(world: World): Promise<void> {
  const { lab, servers } = world;
  const objects = [...OBJECTS, workload('DaemonSet', 'stranger', stranger(paceOf(world)), {})];
  const pool = JSON.stringify({ loadBalancer: { addresses: [ADDRESS] } });
  for (const server of servers.map((name) => lab.node(name))) {
    await server.write(`${paths.configFolder}/soak.yaml`, pool);
    await server.run('holdfast config reload');
  }
  const chart = await packChart({ 'templates/all.yaml': objects.map((each) => JSON.stringify(each)).join('\n---\n') });
  await lab.apply(
    helmObject('HelmChart', 'soak', { chartContent: chart.toString('base64'), targetNamespace: 'default' }),
  );
}
