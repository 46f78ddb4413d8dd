import { afterAll, expect, test } from 'vitest';
import { ports } from '../../src/model/ports.ts';
import { eventsOf } from '../support/faults.ts';
import { holdersOf, soleHolderOf } from '../support/load-balancer.ts';
import { eventually, lab } from '../support/scenario.ts';
import {
  equipLaptop,
  LAPTOP_KUBECONFIG,
  SERVERS,
  setVirtualAddress,
  untilKubectlWorks,
  VIRTUAL_ADDRESS,
} from '../support/virtual-address.ts';

afterAll(async () => {
  await lab.node('blank1').run(`rm -f ${LAPTOP_KUBECONFIG}`);
  await setVirtualAddress(lab, SERVERS);
  await eventually(async () => expect(await holdersOf(lab, VIRTUAL_ADDRESS)).toEqual([]));
  await eventually(() => lab.node('server1').run('! iptables-save | grep HOLDFAST-API'));
});

test('the address works once one server has it, and leads to no other program of the host', async () => {
  await setVirtualAddress(lab, ['server1'], VIRTUAL_ADDRESS);
  expect(await soleHolderOf(lab, VIRTUAL_ADDRESS)).toBe('server1');
  const kubeconfig = await equipLaptop(lab);
  expect(kubeconfig).toContain(`server: https://${VIRTUAL_ADDRESS}:${ports.api}`);
  expect(kubeconfig).not.toContain('tls-server-name');
  await untilKubectlWorks(lab);
  await setVirtualAddress(lab, ['server2', 'server3'], VIRTUAL_ADDRESS);
  const kubelet = `curl -sk --noproxy '*' --max-time 0.5 https://${VIRTUAL_ADDRESS}:${ports.kubelet}/`;
  expect((await lab.node('blank1').attempt(kubelet)).code, "curl's code for a time-out").toBe(28);
  const [own, other] = await Promise.all(['server1', 'server2'].map((name) => lab.node(name).address()));
  expect(await lab.node('server1').run(`ip route get ${other}`)).toContain(`src ${own} `);
  await eventually(async () =>
    expect((await lab.node('server2').attempt('holdfast status')).stdout).toContain(
      `${VIRTUAL_ADDRESS} is held by server`,
    ),
  );
});

test('the address leaves a frozen API server', async () => {
  const holder = lab.node(await soleHolderOf(lab, VIRTUAL_ADDRESS));
  await holder.run('systemctl kill --signal=STOP holdfast-kube-apiserver');
  try {
    await untilKubectlWorks(lab);
    expect(await soleHolderOf(lab, VIRTUAL_ADDRESS)).not.toBe(holder.name);
  } finally {
    await holder.attempt('systemctl kill --signal=CONT holdfast-kube-apiserver');
  }
  await eventually(async () => expect(await holder.run('holdfast validate')).toContain('virtual-address'));
});

test("uncordon lifts an operator's cordon, and says who asked", async () => {
  const server = lab.node('server1');
  await lab.kubectl('cordon worker1');
  expect(await server.json('holdfast uncordon worker1 --json')).toEqual({ node: 'worker1', changed: true });
  expect(await lab.kubectl('get node worker1 --output=jsonpath={.spec.unschedulable}')).toBe('');
  expect(await eventsOf(server)).toContainEqual(expect.objectContaining({ action: 'uncordoned', requestedBy: 'root' }));
});
