import { afterAll, expect, test } from 'vitest';
import { ports } from '../../src/model/ports.ts';
import {
  addressesOf,
  askFromOutside,
  balancedService,
  configureBalancer,
  holdersOf,
  NAMESPACE,
  soleHolderOf,
  startBackends,
  untilAnswered,
} from '../support/load-balancer.ts';
import { eventually, lab } from '../support/scenario.ts';

const ADDRESS = '192.168.240.90';
const eventsOf = (name: string): Promise<string> =>
  lab.kubectl(`get events -n ${NAMESPACE} --field-selector=involvedObject.name=${name}`);

afterAll(async () => {
  await lab.kubectl(`delete services,pods --all -n ${NAMESPACE} --wait=false`);
  await lab.kubectl(`delete namespace ${NAMESPACE} --wait=false`);
  await configureBalancer(lab);
  await lab.node('worker2').attempt('systemctl stop own-listener');
  await eventually(async () => expect(await holdersOf(lab, ADDRESS)).toEqual([]));
});

test("with no pool, a Service gets the nodes' addresses, and no port that a host or the cluster uses", async () => {
  const listener = `systemd-run --collect --unit=own-listener -p Type=forking busybox httpd -p 8471 -h /etc`;
  await Promise.all([startBackends(lab, ['worker1', 'worker2']), lab.node('worker2').run(listener)]);
  await lab.apply(balancedService('web', 8471), balancedService('api', ports.api));
  const [server, worker] = await Promise.all(['server1', 'worker1'].map((name) => lab.node(name).address()));
  await eventually(async () => expect(await eventsOf('web')).toContain('a program on worker2 has port 8471/tcp'));
  await eventually(async () => expect(await addressesOf(lab, 'web')).toBe(`${server} ${worker}`));
  expect(await untilAnswered(lab, `${server}:8471`)).toMatch(/^worker/);
  await eventually(async () => expect(await eventsOf('api')).toContain('kept for the cluster itself'));
  expect(await addressesOf(lab, 'api')).toBe('');
  const edit = `[{"op":"replace","path":"/spec/ports/0/port","value":${ports.api}}]`;
  const tryEdit = `patch service web -n ${NAMESPACE} --dry-run=server --type=json -p ${edit}`;
  await eventually(() => expect(lab.kubectl(tryEdit)).rejects.toThrow('SSH and the cluster need'));
});

test("with a pool, one node holds the address, which leads to the Service alone and keeps the client's", async () => {
  await lab.kubectl(`delete service api -n ${NAMESPACE}`);
  await lab.apply(balancedService('web', 8471, { externalTrafficPolicy: 'Local', loadBalancerIP: ADDRESS }));
  await configureBalancer(lab, { addresses: [`${ADDRESS} - 192.168.240.99`] });
  await eventually(async () => {
    const expected = `${await soleHolderOf(lab, ADDRESS)} ${await lab.node('blank1').address()}`;
    expect(await askFromOutside(lab, `${ADDRESS}:8471`)).toBe(expected);
  });
  const hostPort = `curl -s --noproxy '*' --max-time 0.5 http://${ADDRESS}:${ports.kubeProxyHealth}/livez`;
  expect((await lab.node('blank1').attempt(hostPort)).code, "curl's code for a time-out").toBe(28);
});

test('the address follows the endpoints', async () => {
  const first = await soleHolderOf(lab, ADDRESS);
  const second = first === 'worker1' ? 'worker2' : 'worker1';
  await lab.kubectl(`delete pod ${first} -n ${NAMESPACE} --wait=false`);
  await eventually(async () => expect(await askFromOutside(lab, `${ADDRESS}:8471`)).toContain(second));
  expect(await soleHolderOf(lab, ADDRESS)).toBe(second);
});
