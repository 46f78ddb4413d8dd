import type { Pod } from '../../src/base/clients/kubernetes-types.ts';
import { eventually, lab } from './scenario.ts';
import { busyboxPod } from './workload.ts';

export const SERVE = 'echo hello > /tmp/index.html; httpd -p 8081 -h /tmp; exec httpd -f -p 8080 -h /tmp';

/** A pod that serves ports 8080, which it names "http", and 8081. */
export function servingPod(namespace: string, name: string, nodeName: string, script: string = SERVE): object {
  const pod = busyboxPod(name, script, {
    nodeName,
    terminationGracePeriodSeconds: 0,
    automountServiceAccountToken: false,
  });
  pod.spec.containers[0].ports = [{ name: 'http', containerPort: 8080 }];
  return { ...pod, metadata: { ...pod.metadata, namespace } };
}

/** With its service account, for which a new pod would otherwise have to wait. */
export async function makeNamespace(name: string, labels: object = {}): Promise<void> {
  await lab.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
  await eventually(() => lab.kubectl(`get serviceaccount default --namespace=${name}`));
}

export function policy(namespace: string, name: string, spec: object): object {
  return { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name, namespace }, spec };
}

/** Waits until the pod runs. */
export function addressOfPod(namespace: string, name: string): Promise<string> {
  const ask = async (): Promise<string> => {
    const { status } = await lab.get<Pod>(`pod ${name} --namespace=${namespace}`);
    return status?.phase === 'Running' && status.podIP
      ? status.podIP
      : Promise.reject(new Error(`${name} does not run yet`));
  };
  return eventually(ask, { timeout: 60_000 });
}

/** Which of some "ADDRESS:PORT" the pod at `from` reaches. It needs no API, and without `from` the node itself calls. */
export async function reached(node: string, from: string | undefined, targets: readonly string[]): Promise<string[]> {
  const find = `for each in /run/netns/cni-*; do
      if nsenter --net=$each ip -4 -o address | grep -qF ' ${from}/'; then space=$each; fi
    done; test -n "$space"`;
  const calls = targets.map(
    (target) =>
      `(nsenter --net=$space timeout 1 bash -c ': </dev/tcp/${target.replace(':', '/')}' 2>/dev/null && echo ${target}) &`,
  );
  const output = await lab
    .node(node)
    .run(['sh', '-ec', [from ? find : 'space=/proc/self/ns/net', ...calls, 'wait'].join('\n')]);
  return targets.filter((target) => output.split('\n').includes(target));
}
