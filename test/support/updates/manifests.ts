import { BUSYBOX_IMAGE } from '../../../src/features/components/sources/conda.ts';
import type { ConfigSpec } from '../../../src/features/rollouts/resources/machine-config.ts';
import type { PoolSpec } from '../../../src/features/rollouts/resources/pool.ts';

export function machineConfig(name: string, role: string, spec: ConfigSpec): object {
  return {
    apiVersion: 'holdfast.dev/v1',
    kind: 'MachineConfig',
    metadata: { name, labels: { 'holdfast.dev/role': role } },
    spec,
  };
}

export function pool(name: string, spec: PoolSpec): object {
  return { apiVersion: 'holdfast.dev/v1', kind: 'MachineConfigPool', metadata: { name }, spec };
}

export function budget(app: string, spec: object): object {
  const selector = { matchLabels: { app } };
  return { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: { name: app }, spec: { selector, ...spec } };
}

/** Web servers. Told to stop, they serve on for a while, as they must until every node has dropped their endpoint. */
export function webDeployment(app: string, replicas: number, lingerSeconds = 0): object {
  const container = {
    name: app,
    image: BUSYBOX_IMAGE,
    command: [
      'sh',
      '-c',
      `echo ok > /tmp/index.html; httpd -p 8080 -h /tmp; trap "sleep ${lingerSeconds}; exit" TERM; sleep 9999 & wait`,
    ],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
  };
  const template = { metadata: { labels: { app } }, spec: { containers: [container] } };
  const spec = { replicas, selector: { matchLabels: { app } }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: app }, spec };
}

/** What makes a drain hard: a bare pod, one that tolerates the cordon and has an emptyDir, and one for a budget. */
export function podsOn(node: string): object[] {
  const containers = [{ name: 'main', image: BUSYBOX_IMAGE, command: ['sleep', '9999'] }];
  const spec = { containers, terminationGracePeriodSeconds: 1, nodeSelector: { 'kubernetes.io/hostname': node } };
  const deployment = (app: string, more: object): object => {
    const template = { metadata: { labels: { app } }, spec: { ...spec, ...more } };
    const selector = { matchLabels: { app } };
    return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: app }, spec: { selector, template } };
  };
  return [
    { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'bare' }, spec },
    deployment('tolerant', { tolerations: [{ operator: 'Exists' }], volumes: [{ name: 'scratch', emptyDir: {} }] }),
    deployment('locked', {}),
  ];
}
