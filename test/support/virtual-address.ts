import { SECOND } from '../../src/base/time.ts';
import { paths } from '../../src/model/paths.ts';
import type { TestLab } from './lab.ts';

export const VIRTUAL_ADDRESS = '192.168.240.80';
export const SERVERS: readonly string[] = ['server1', 'server2', 'server3'];
export const LAPTOP_KUBECONFIG = '/root/virtual.kubeconfig';
const DROP_IN = `${paths.configFolder}/virtual-address.yaml`;

/** With no address, it takes the key out again. */
export async function setVirtualAddress(lab: TestLab, names: readonly string[], address?: string): Promise<void> {
  const change = address ? `echo 'api: {virtualAddress: ${address}}' > ${DROP_IN}` : `rm -f ${DROP_IN}`;
  await Promise.all(names.map((name) => lab.node(name).run(`${change}; holdfast config reload`)));
}

/** Gives blank1 a new kubeconfig from server1, and returns that. */
export async function equipLaptop(lab: TestLab): Promise<string> {
  const kubeconfig = await lab.node('server1').run('holdfast kubeconfig');
  await lab.node('blank1').write(LAPTOP_KUBECONFIG, kubeconfig, '600');
  return kubeconfig;
}

/** Waits until kubectl on blank1 is served a read from etcd. */
export function untilKubectlWorks(lab: TestLab, seconds = 30): Promise<string> {
  const get = `kubectl --kubeconfig=${LAPTOP_KUBECONFIG} --request-timeout=1s get --raw=/api/v1/namespaces/default`;
  const script = `until timeout 1.5 ${get}; do [ $SECONDS -lt ${seconds} ]; sleep 0.05; done`;
  return lab.node('blank1').run(script, { timeout: (seconds + 10) * SECOND });
}
