import { beforeEach, describe, expect, test } from 'vitest';
import { monotonic, SECOND } from '../../src/base/time.ts';
import { formatToken, parseToken } from '../../src/features/enrolment/token.ts';
import { eventsOf, untilHealthy } from '../support/faults.ts';
import { holdersOf, soleHolderOf } from '../support/load-balancer.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, tell, useLab } from '../support/scenario.ts';
import {
  equipLaptop,
  SERVERS,
  setVirtualAddress,
  untilKubectlWorks,
  VIRTUAL_ADDRESS,
} from '../support/virtual-address.ts';

const lab = useLab({ servers: 3, workers: 1, blank: 1 });
const API = 'holdfast-kube-apiserver';

tell('the API has one address', () => import('../scenarios/the-api-has-one-address.story.ts'));

/** Prints how long after the fault another server had the address, and kubectl was served there. */
async function failOver(
  what: string,
  fault: (holder: TestNode) => Promise<unknown>,
  mend: typeof fault,
): Promise<void> {
  const holder = lab.node(await soleHolderOf(lab, VIRTUAL_ADDRESS));
  const others = SERVERS.filter((name) => name !== holder.name);
  const held = `until [ -n "$(ip -o address show to ${VIRTUAL_ADDRESS})" ]; do [ $SECONDS -lt 20 ]; [ ! -e /run/seen ]; sleep 0.1; done`;
  const moved = others.map((name) => lab.node(name).run(held));
  const began = monotonic();
  const since = (): string => `${((monotonic() - began) / SECOND).toFixed(1)} s`;
  try {
    await fault(holder);
    await Promise.any(moved);
    const movedAfter = since();
    await untilKubectlWorks(lab);
    console.log(`${what}: moved after ${movedAfter}, kubectl served after ${since()}`);
  } finally {
    await Promise.all(others.map((name) => lab.node(name).run('touch /run/seen')));
    await Promise.allSettled(moved);
    await Promise.all(others.map((name) => lab.node(name).run('rm /run/seen')));
    await mend(holder);
  }
}

const signal = (name: string, units: string) => (node: TestNode) =>
  node.attempt(`systemctl kill --signal=${name} ${units}`);

describe('with the address on every server', () => {
  let isSet = false;
  beforeEach(async () => {
    if (!isSet) {
      isSet = true;
      await setVirtualAddress(lab, SERVERS, VIRTUAL_ADDRESS);
      await equipLaptop(lab);
    }
    await Promise.all(SERVERS.map((name) => untilHealthy(lab.node(name), {}, 90 * SECOND)));
    await untilKubectlWorks(lab);
  });

  test.each([
    ['a frozen API server', API],
    ['a frozen daemon', 'holdfast'],
    // The kernel goes on answering ARP, which is the slowest case.
    ['all programs frozen', "holdfast 'holdfast-*'"],
  ])('it outlives %s', (what, units) => failOver(what, signal('STOP', units), signal('CONT', units)));

  test('it outlives a power cut', () =>
    failOver(
      'a power cut',
      ({ name }) => lab.poweroff(name),
      ({ name }) => lab.poweron(name),
    ));

  test('a restart of the API server hands it over', () =>
    failOver(
      'a restart of the API server',
      (node) => node.run(`systemctl restart --no-block ${API}`),
      async () => {},
    ));

  test('a daemon that stops, as at a reboot, hands it over', () =>
    failOver(
      'a stop of the daemon',
      (node) => node.run('systemctl stop --no-block holdfast'),
      async (node) => {
        await node.run('systemctl start holdfast');
        expect(JSON.stringify(await eventsOf(node))).toContain('because its daemon stops');
      },
    ));

  test('it comes back from a cold start, and leads to a daemon while no API server runs', async () => {
    await lab.poweroff(...SERVERS);
    await lab.poweron(...SERVERS);
    await untilKubectlWorks(lab, 60);
    await Promise.all(SERVERS.map((name) => lab.node(name).run('holdfast maintenance on')));
    try {
      await Promise.all(SERVERS.map((name) => lab.node(name).run(`systemctl stop ${API}`)));
      await soleHolderOf(lab, VIRTUAL_ADDRESS);
      await eventually(() =>
        lab.node('blank1').run(`curl -sk --noproxy '*' --max-time 1 https://${VIRTUAL_ADDRESS}:6440/`),
      );
      await lab.node('server3').run(`systemctl start ${API}`);
      await untilKubectlWorks(lab, 90);
      expect(await holdersOf(lab, VIRTUAL_ADDRESS)).toEqual(['server3']);
    } finally {
      await Promise.all(SERVERS.map((name) => lab.node(name).run('holdfast maintenance off')));
    }
  });

  test("a node's address and another host's are faults, and neither is taken", async () => {
    const server = lab.node('server2');
    for (const [name, why] of [
      ['worker1', 'belongs to the node worker1'],
      ['blank1', "does not serve this cluster's API"],
    ] as const) {
      const address = await lab.node(name).address();
      await setVirtualAddress(lab, [server.name], address);
      await eventually(async () =>
        expect(await server.attempt('holdfast status')).toMatchObject({
          code: 1,
          stdout: expect.stringContaining(why),
        }),
      );
      expect(await holdersOf(lab, address)).not.toContain(server.name);
    }
    await untilKubectlWorks(lab);
    await setVirtualAddress(lab, [server.name], VIRTUAL_ADDRESS);
  });

  test('a host joins with nothing but the address, and preflight refuses one that is not on the link', async () => {
    const laptop = lab.node('blank1');
    await laptop.configure({ api: { virtualAddress: '198.51.100.10' } });
    const refused = await laptop.attempt('holdfast preflight');
    expect(refused.stdout + refused.stderr).toContain("is in none of this host's networks");
    const token = parseToken(await lab.node('server1').run('holdfast token create'));
    const addresses = token.addresses.filter((each) => each === VIRTUAL_ADDRESS);
    await laptop.run(['holdfast', 'join', formatToken({ ...token, addresses })]);
    await laptop.run('holdfast reset --yes');
  });
});

// Last, since it leaves a restart due.
test("uncordon refuses to take a roll-out's cordon away, and a node that does not exist", async () => {
  const server = lab.node('server1');
  expect((await server.attempt('holdfast uncordon worker9')).stderr).toContain('there is no node');
  expect(await server.run('holdfast uncordon worker1')).toContain('is not cordoned');
  // A pod that no controller would replace holds the drain up.
  const spec = {
    nodeName: 'worker1',
    terminationGracePeriodSeconds: 0,
    containers: [{ name: 'none', image: 'none', imagePullPolicy: 'Never' }],
  };
  await lab.apply({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'bare', finalizers: ['example.org/stay'] },
    spec,
  });
  await server.run('holdfast rollout restart worker');
  await eventually(async () =>
    expect((await server.attempt('holdfast uncordon worker1')).stderr).toContain('a roll-out has cordoned'),
  );
  expect(await server.run('holdfast uncordon worker1 --force')).toContain('is uncordoned');
  await server.run('holdfast rollout pause worker');
});
