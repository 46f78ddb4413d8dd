import { beforeAll, expect, test } from 'vitest';
import { expectAllWell, expectFailure, expectNamedByAll, patience } from '../support/diagnose/judgements.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, workers: 3 });
const server = lab.node('server1');
const [first, second, third] = [lab.node('worker1'), lab.node('worker2'), lab.node('worker3')];

beforeAll(() => expectAllWell(server));

test('a node without the API, gossip or room in /tmp is named by all three commands', async ({ onTestFinished }) => {
  const faults = [
    [
      first,
      'iptables -I OUTPUT -p tcp --dport 6443 -j DROP',
      'iptables -D OUTPUT 1',
      'cannot reach the Kubernetes API',
    ],
    [
      second,
      'for kind in tcp udp; do for chain in INPUT OUTPUT; do iptables -I $chain -p $kind -m multiport --ports 6446 -j DROP; done; done',
      'iptables -S | grep 6446 | sed s/^-A/-D/ | xargs -L1 iptables',
      'gossip reaches no other node',
    ],
    [
      server,
      'mount -t tmpfs -o size=1m full /tmp; cat /dev/zero > /tmp/fill || true',
      'umount -l /tmp',
      'no room left in /tmp',
    ],
  ] as const;
  await Promise.all(faults.map(([node, provoke]) => node.run(provoke)));
  onTestFinished(async () => {
    await Promise.all(faults.map(([node, , mend]) => node.run(mend)));
  });
  await Promise.all(faults.map(([node, , , words]) => expectNamedByAll(server, node, words)));
});

test('validate tries a Service, a DNS name and a full-size packet', async ({ onTestFinished }) => {
  await expectAllWell(server);
  const large = 'INPUT -p udp -m length --length 1400:9000 -j DROP';
  const services = 'OUTPUT -d 10.96.0.0/12 -j DROP';
  await Promise.all([first.run(`iptables -I ${large}`), second.run(`iptables -t raw -I ${services}`)]);
  onTestFinished(async () => {
    await Promise.all([first.run(`iptables -D ${large}`), second.run(`iptables -t raw -D ${services}`)]);
  });
  const named = [/server1: full-size packets .* do not reach worker1/, /worker2: .*the Service .* the DNS name/];
  await expectFailure(server, 'validate', ...named);
});

test('a bundle replaces an earlier bundle', async () => {
  await third.run('for run in 1 2; do holdfast bundle --since 1m -o /root/node.tar.gz; done');
  expect(await third.run('tar -tzf /root/node.tar.gz')).toContain('/doctor.json');
});

test('once all is mended, doctor finds no fault on any node', async () => {
  await eventually(async () => {
    const { code, stdout } = await server.attempt('holdfast doctor --cluster');
    expect(code, stdout).toBe(0);
  }, patience);
});
