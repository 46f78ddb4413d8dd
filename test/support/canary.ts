import { expect } from 'vitest';
import { isReady, type Node } from '../../src/base/clients/kubernetes-types.ts';
import { eventually } from './eventually.ts';
import type { TestLab } from './lab.ts';
import type { TestNode } from './node.ts';

export function configMap(name: string, value = name): object {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { value } };
}

/** A ConfigMap, and a Secret that can be read only with the cluster's encryption key. */
export function plantCanaries(lab: TestLab): Promise<void> {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'canary' }, stringData: { value: 'sings' } };
  return lab.apply(configMap('canary', 'yellow'), secret);
}

export async function expectCanaries(lab: TestLab): Promise<void> {
  const values = await lab.kubectl('get configmap/canary secret/canary --output=jsonpath={.items[*].data.value}');
  expect(values).toBe(`yellow ${btoa('sings')}`);
}

/** The value of a ConfigMap made by `configMap`, or "" if there is none. */
export function valueOfConfigMap(lab: TestLab, name: string): Promise<string> {
  return lab.kubectl(`get configmap ${name} --ignore-not-found --output=jsonpath={.data.value}`);
}

export async function currentRevision(lab: TestLab): Promise<number> {
  const list = JSON.parse(await lab.kubectl('get --raw /api/v1/namespaces?limit=1'));
  return Number(list.metadata.resourceVersion);
}

/** Waits until the cluster has exactly these Nodes, all Ready. */
export function expectReadyNodes(lab: TestLab, names: readonly string[]): Promise<void> {
  return eventually(async () => {
    const { items } = await lab.get<{ items: Node[] }>('nodes');
    expect(items.map((node) => [node.metadata.name, isReady(node)])).toEqual(names.map((name) => [name, true]));
  });
}

/** Waits until a node has stopped its programs for good, and has said why. */
export function expectRetired(node: TestNode, reason: string): Promise<void> {
  const check = async (): Promise<void> => {
    expect(await node.run('holdfast events')).toContain(reason);
    const running = await node.attempt('systemctl is-active holdfast-{etcd,kube-apiserver,kubelet}');
    expect(running.stdout).not.toMatch(/^(de)?activ/m);
  };
  return eventually(check, { interval: 1000 });
}
