import { expect, test } from 'vitest';
import { monotonic, SECOND } from '../../src/base/time.ts';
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
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, workers: 1, blank: 1 });
const ADDRESS = '192.168.240.200';
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
const PROMISED = { timeout: 6 * SECOND, interval: 100 };
const other = (name: string): string => (name === 'server1' ? 'worker1' : 'server1');
const untilHeldBy = (name: string, patience = {}): Promise<void> =>
  eventually(async () => expect(await holdersOf(lab, ADDRESS)).toEqual([name]), patience);

/** Sees for some seconds that nothing moves. */
async function staysWith(name: string, seconds: number): Promise<void> {
  for (const end = monotonic() + seconds * SECOND; monotonic() < end; ) {
    // An announcement takes the address off for a moment.
    await untilHeldBy(name, { timeout: 400, interval: 20 });
  }
}

async function moveTo(name: string): Promise<void> {
  await lab.kubectl(`label node ${other(name)} ${EXCLUDED}=true`);
  await untilHeldBy(name);
  await lab.kubectl(`label node ${other(name)} ${EXCLUDED}-`);
  const isCandidate = `ss -Hlun sport = :6447 | grep -q .`;
  await eventually(() => lab.node(other(name)).run(isCandidate));
}

test("the router's address is skipped, and a Service for which none is left says so", async () => {
  await configureBalancer(lab, { addresses: ['192.168.240.1', ADDRESS] });
  await startBackends(lab, ['worker1']);
  await lab.apply(balancedService('a', 80), balancedService('b', 80));
  await untilAnswered(lab, ADDRESS);
  expect([await addressesOf(lab, 'a'), await addressesOf(lab, 'b')]).toEqual([ADDRESS, '']);
  expect(await lab.kubectl(`describe service b -n ${NAMESPACE}`)).toMatch(/Warning +NoAddress/);
  await eventually(() => lab.node('server1').run('holdfast validate'));
});

test('a restart of the daemon moves nothing', async () => {
  await moveTo('worker1');
  await Promise.all([lab.node('worker1').run('systemctl restart holdfast'), staysWith('worker1', 6)]);
});

test('a frozen daemon loses the address, and does not take it back', async () => {
  const holder = await soleHolderOf(lab, ADDRESS);
  const signal = (name: string): Promise<string> =>
    lab.node(holder).run(`systemctl kill --kill-whom=main --signal=${name} holdfast`);
  await signal('STOP');
  try {
    await eventually(async () => expect(await holdersOf(lab, ADDRESS)).not.toContain(holder), PROMISED);
    await untilHeldBy(other(holder));
  } finally {
    await signal('CONT');
  }
  await staysWith(other(holder), 2);
});

test('a holder that is cut off lets go', async () => {
  const holder = await soleHolderOf(lab, ADDRESS);
  await lab.cut(holder);
  await untilHeldBy(other(holder), PROMISED).finally(() => lab.mend(holder));
  await staysWith(other(holder), 2);
  await untilAnswered(lab, ADDRESS);
});

test('the address outlives the only server, which takes nothing back', async () => {
  await moveTo('server1');
  await untilAnswered(lab, ADDRESS);
  await lab.poweroff('server1');
  await untilAnswered(lab, ADDRESS, 6);
  await Promise.all([lab.node('worker1').run('systemctl restart holdfast'), staysWith('worker1', 6)]);
  await lab.poweron('server1');
  await eventually(() => lab.node('server1').run('ss -Hlun sport = :6447 | grep -q .'), { timeout: 60 * SECOND });
  await staysWith('worker1', 2);
  expect(await addressesOf(lab, 'a')).toBe(ADDRESS);
});

test('loadBalancerSourceRanges shuts others out', async () => {
  await lab.apply(balancedService('a', 80, { loadBalancerSourceRanges: ['192.0.2.0/24'] }));
  await eventually(() => expect(askFromOutside(lab, ADDRESS)).rejects.toThrow('timed out'));
});

test('turned off, it leaves no address and no packet rule', async () => {
  await configureBalancer(lab, { enabled: false });
  await eventually(async () => {
    expect([await addressesOf(lab, 'a'), await holdersOf(lab, ADDRESS)]).toEqual(['', []]);
    expect(await lab.node('worker1').run('iptables-save')).not.toContain('HOLDFAST-LB');
    expect((await lab.node('worker1').attempt('holdfast status')).stdout).toMatch(/load-balancer +off/);
  });
});
