import { expect } from 'vitest';
import type { Entry } from '../../src/features/volumes/inventory.ts';
import { eventually, lab } from './scenario.ts';
import { busyboxPod } from './workload.ts';

/** Claims and their pods, in a namespace that the test makes. */
export const NAMESPACE = 'volumes';

export const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } };

export function kubectl(args: string): Promise<string> {
  return lab.kubectl(`--namespace=${NAMESPACE} ${args}`);
}

export function claim(name: string, spec: object = {}): object {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name, namespace: NAMESPACE },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } }, ...spec },
  };
}

/** Starts a pod on worker1, as user 1000, with the claim of the same name as its working folder. */
export async function startPod(name: string, script: string, spec: object = {}): Promise<void> {
  const pod = busyboxPod(name, `cd /data; ${script}`, {
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    nodeSelector: { 'kubernetes.io/hostname': 'worker1' },
    securityContext: { runAsUser: 1000, runAsGroup: 1000 },
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName: name } }],
    ...spec,
  });
  pod.spec.containers[0].volumeMounts = [{ name: 'data', mountPath: '/data' }];
  // A new namespace lacks its ServiceAccount for a moment.
  await eventually(() => lab.apply({ ...pod, metadata: { name, namespace: NAMESPACE } }));
}

/** Waits for a pod to succeed, deletes it, and gives what it printed. */
export async function outputOf(name: string): Promise<string> {
  await kubectl(`wait pod/${name} --for=jsonpath={.status.phase}=Succeeded --timeout=40s`);
  // After a power cut, the API server's connection to the kubelet fails once.
  const output = await eventually(() => kubectl(`logs ${name}`));
  await kubectl(`delete pod ${name}`);
  return output;
}

export async function runPod(name: string, script: string, spec: object = {}): Promise<string> {
  await startPod(name, script, spec);
  return outputOf(name);
}

export async function entriesOf(name: string): Promise<Entry[]> {
  const { volumes } = await lab.node('server1').json<{ volumes: Entry[] }>('holdfast volumes list --json');
  return volumes.filter((entry) => entry.claim === `${NAMESPACE}/${name}`);
}

/** Waits until a claim's only volume is in a state. */
export function entryOnce(name: string, state: Entry['state']): Promise<Entry> {
  return eventually(async () => {
    const entries = await entriesOf(name);
    expect(entries).toMatchObject([{ state }]);
    return entries[0] as Entry;
  });
}

export function expectEvent(name: string, text: string): Promise<void> {
  return eventually(async () => {
    expect(await kubectl(`get events --field-selector=involvedObject.name=${name}`)).toContain(text);
  });
}
