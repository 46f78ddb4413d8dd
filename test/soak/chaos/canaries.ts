// A pod on every node: something for lost exits to aim at, and the proof that a node can still start pods.
import assert from 'node:assert/strict';
import { isReady, type Pod } from '../../../src/base/clients/kubernetes-types.ts';
import { BUSYBOX_IMAGE } from '../../../src/features/components/sources/conda.ts';
import { eventually } from '../../support/eventually.ts';
import { PATIENCE, QUICK, type World } from './world.ts';

export const CANARY_COMMAND = 'sleep 2147480001';

const PODS = '/api/v1/namespaces/default/pods';

export async function deployCanaries({ lab }: World): Promise<void> {
  const labels = { app: 'canary' };
  const spec = {
    tolerations: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }],
    terminationGracePeriodSeconds: 0,
    containers: [{ name: 'canary', image: BUSYBOX_IMAGE, command: CANARY_COMMAND.split(' ') }],
  };
  await lab.apply({
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: 'canary' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
}

/** A new pod takes the controller manager, the scheduler, and the node's kubelet, runtime and network. */
export async function replaceCanary({ api }: World, nodeName: string): Promise<void> {
  const list = (): Promise<Pod[]> => api.list<Pod>(PODS, { ...QUICK, fieldSelector: `spec.nodeName=${nodeName}` });
  const old = (await eventually(list)).map((pod) => pod.metadata.name);
  for (const name of old) {
    await eventually(() => api.remove(`${PODS}/${name}`, QUICK));
  }
  await eventually(async () => {
    const fresh = (await list()).filter((pod) => !old.includes(pod.metadata.name));
    assert.ok(fresh.some(isReady), `no new pod has started on ${nodeName}`);
  }, PATIENCE);
}
