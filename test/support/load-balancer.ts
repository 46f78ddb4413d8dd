import { SECOND } from '../../src/base/time.ts';
import { BUSYBOX_IMAGE } from '../../src/features/components/sources/conda.ts';
import { paths } from '../../src/model/paths.ts';
import { eventually } from './eventually.ts';
import type { TestLab } from './lab.ts';

export const NAMESPACE = 'balanced';
const DROP_IN = `${paths.configFolder}/lb.yaml`;

/** With no settings, it takes them out again. */
export async function configureBalancer(lab: TestLab, loadBalancer?: object): Promise<void> {
  const server = lab.node('server1');
  await (loadBalancer ? server.write(DROP_IN, JSON.stringify({ loadBalancer })) : server.run(`rm -f ${DROP_IN}`));
  await server.run('holdfast config reload');
}

/** On each of these nodes, a pod that answers /cgi-bin/who on port 8080 with its node and the client's address. */
export async function startBackends(lab: TestLab, nodes: readonly string[]): Promise<void> {
  const script = `mkdir -p /tmp/cgi-bin; cd /tmp; printf '#!/bin/sh\\necho; echo %s $REMOTE_ADDR' $HOSTNAME > cgi-bin/who
    chmod +x cgi-bin/who; exec httpd -f -p 0.0.0.0:8080 -h /tmp`;
  const pods = nodes.map((nodeName) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: nodeName, namespace: NAMESPACE, labels: { app: 'who' } },
    spec: {
      nodeName,
      terminationGracePeriodSeconds: 0,
      containers: [{ name: 'who', image: BUSYBOX_IMAGE, command: ['sh', '-c', script] }],
    },
  }));
  await lab.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } });
  // The namespace's service account comes a moment later.
  await eventually(() => lab.apply(...pods));
}

export function balancedService(name: string, port: number, spec: object = {}): object {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace: NAMESPACE },
    spec: { type: 'LoadBalancer', selector: { app: 'who' }, ports: [{ port, targetPort: 8080 }], ...spec },
  };
}

export function addressesOf(lab: TestLab, service: string): Promise<string> {
  return lab.kubectl(`get service ${service} -n ${NAMESPACE} -o jsonpath={.status.loadBalancer.ingress[*].ip}`);
}

/** What blank1, a host outside the cluster, is answered. */
export function askFromOutside(lab: TestLab, target: string): Promise<string> {
  return lab.node('blank1').run(`curl -fsS --noproxy '*' --max-time 1 http://${target}/cgi-bin/who`);
}

/** Waits for an answer, asking often enough to time a failover. */
export function untilAnswered(lab: TestLab, target: string, seconds = 30): Promise<string> {
  const curl = `curl -fs --noproxy '*' --connect-timeout 0.1 --max-time 1 http://${target}/cgi-bin/who`;
  return lab.node('blank1').run(`until ${curl}; do [ $SECONDS -lt ${seconds} ]; sleep 0.02; done`, {
    timeout: (seconds + 10) * SECOND,
  });
}

/** The running nodes on which `ip address` shows the address. */
export async function holdersOf(lab: TestLab, address: string): Promise<string[]> {
  const running = (await lab.nodes()).filter(({ pid, name }) => pid && !name.startsWith('blank'));
  const shown = await Promise.all(running.map(({ name }) => lab.node(name).run(`ip -o address show to ${address}`)));
  return running.filter((_, index) => shown[index] !== '').map(({ name }) => name);
}

export function soleHolderOf(lab: TestLab, address: string): Promise<string> {
  return eventually(async () => {
    const [holder, ...more] = await holdersOf(lab, address);
    if (holder === undefined || more.length > 0) {
      throw new Error(`${address} is held by ${[holder ?? 'nobody', ...more].join(' and ')}`);
    }
    return holder;
  });
}
