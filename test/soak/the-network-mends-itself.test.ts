import { describe, expect, onTestFinished, test } from 'vitest';
import { SECOND } from '../../src/base/time.ts';
import { paths } from '../../src/model/paths.ts';
import type { Problem } from '../../src/model/problems.ts';
import { expectFailure } from '../support/diagnose/judgements.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, workers: 4, networks: 2 });
const server = lab.node('server1');
const A_MINUTE = { timeout: 60 * SECOND, interval: SECOND };

function statusOf(node: TestNode): Promise<{ address: string; problems: Problem[] }> {
  return node.json(`curl --silent --fail --unix-socket ${paths.socket} http://localhost/v1/status`);
}

async function faultsOf(node: TestNode): Promise<string[]> {
  return (await statusOf(node)).problems.filter(({ severity }) => severity === 'fault').map(({ id }) => id);
}

function eventsOf(node: TestNode): Promise<string> {
  return node.run(`cat ${paths.events}/current.jsonl`);
}

/** Any answer of the API's Service shows that its address was translated. */
async function reachesService(node: TestNode): Promise<void> {
  await node.run('curl --silent --show-error --insecure --max-time 5 https://10.96.0.1/livez');
}

async function reachesTunnelOf(from: TestNode, to: TestNode): Promise<void> {
  const [gateway] = /[\d.]+(?=\/24)/.exec(await to.run('ip -4 -brief address show holdfast0')) ?? [];
  await from.run(`curl --silent --show-error --max-time 3 http://${gateway}:10256/livez`);
}

function lookUp(name: string): Promise<string> {
  return server.run([
    'node',
    '-e',
    `const resolver = new dns.promises.Resolver({ timeout: 1000, tries: 1 });
     resolver.setServers(['10.96.0.10']);
     resolver.resolve4('${name}').then(([address]) => console.log(address))`,
  ]);
}

// Each fault has a node of its own, so they run side by side.
describe.concurrent('side by side', () => {
  test('an address that is lost stays, one that is replaced moves, and it moves back', async () => {
    const node = lab.node('worker1');
    const home = await node.address();
    const gateway = home.replace(/\d+$/, '1');
    await node.run(`ip -6 address add fd00:240::12/64 dev eth0 nodad; ip address delete ${home}/24 dev eth0`);
    await eventually(async () => expect(await faultsOf(node)).toContain('address-lost'));
    expect(await node.attempt('holdfast status')).toMatchObject({ code: 1, stdout: expect.stringContaining(home) });
    await node.run('systemctl restart holdfast');
    expect((await statusOf(node)).address).toBe(home);

    const replacement = home.replace(/\d+$/, '200');
    await node.run(`ip address add ${replacement}/24 dev eth0; ip route replace default via ${gateway}`);
    await eventually(async () => expect((await statusOf(node)).address).toBe(replacement));
    await eventually(() => reachesTunnelOf(node, server));

    // As the link's second address, it is not the source that the kernel would choose for the tunnel.
    await node.run(`ip address add ${home}/24 dev eth0`);
    await eventually(async () => expect((await statusOf(node)).address).toBe(home));
    await eventually(async () => expect(await server.run('iptables -t mangle -S')).not.toContain(replacement));
    await eventually(() => reachesTunnelOf(node, server));
    expect((await eventsOf(node)).match(/readdressed/g)).toHaveLength(2);
    await eventually(async () => expect(await faultsOf(node)).not.toContain('address-lost'));
  });

  test.each([
    ['worker2', 'iptables', 'iptables -F; iptables -t nat -F'],
    ['worker3', 'nftables', 'nft flush ruleset'],
  ])("on %s, kube-proxy's rules are made again in %s mode", async (name, mode, flush) => {
    const node = lab.node(name);
    await node.configure({ programs: { 'kube-proxy': { config: { mode } } } });
    await node.run('systemctl reload holdfast');
    await eventually(async () => {
      expect(await node.run('curl --silent http://127.0.0.1:10249/proxyMode')).toBe(mode);
      await node.run(
        mode === 'nftables' ? 'nft list chain ip kube-proxy services' : 'iptables -t nat -S KUBE-SERVICES',
      );
      await reachesService(node);
    });
    await node.run(flush);
    await eventually(async () => expect(await eventsOf(node)).toContain('had removed its packet rules'), A_MINUTE);
    await eventually(() => reachesService(node));
    await eventually(async () => expect(await faultsOf(node)).toEqual([]));
    expect(await eventsOf(node)).not.toContain('did not cause this');
  });

  test('a CNI config that cannot be written is named by status, doctor and validate', async () => {
    const node = lab.node('worker4');
    // The daemon cannot write the CNI config again, and a new containerd finds none.
    await node.run('mount -t tmpfs -o ro empty /etc/cni/net.d; systemctl restart holdfast-containerd');
    const unready = [/calls worker4 NotReady/, /keeps failing at "pod network"/];
    await expectFailure(node, 'status', ...unready);
    await Promise.all([expectFailure(node, 'doctor', ...unready), expectFailure(server, 'validate', ...unready)]);
    await node.run('umount /etc/cni/net.d; systemctl restart holdfast');
    await eventually(() => node.run('ls /etc/cni/net.d/*holdfast*'));
  });

  test("CoreDNS finds outside names through a resolver on its host's loopback", async () => {
    // It gives 203.0.113.7 for one name, and "no such name" for the rest.
    const resolver = `const socket = dgram.createSocket('udp4', (query, from) => {
      const known = query.includes('outside');
      const header = Buffer.of(query[0], query[1], 0x81, known ? 0x80 : 0x83, 0, 1, 0, known ? 1 : 0, 0, 0, 0, 0);
      const record = known ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 5, 0, 4, 203, 0, 113, 7] : [];
      socket.send([header, query.subarray(12, query.indexOf(0, 12) + 5), Buffer.from(record)], from.port, from.address);
    }).bind(53, '127.0.0.1')`;
    await eventually(
      async () => expect(await lookUp('kubernetes.default.svc.cluster.local')).toBe('10.96.0.1'),
      A_MINUTE,
    );
    await server.run(['systemd-run', '--quiet', '--unit=resolver', 'node', '-e', resolver]);
    await server.write('/etc/resolv.conf', 'nameserver 127.0.0.1\n');
    await eventually(() => server.run(`grep :6453 ${paths.programs}/coredns/forward.conf`));
    await eventually(async () => expect(await lookUp('outside.example.org')).toBe('203.0.113.7'), A_MINUTE);
    // A new pod is handed the loopback address, and must not take itself for the resolver.
    await lab.kubectl('--namespace kube-system delete pod --selector k8s-app=kube-dns');
    await eventually(async () => expect(await lookUp('outside.example.com')).toBe('203.0.113.7'));
  });
});

test('a hosts file is mended with an event, and one that cannot be written is a fault', async () => {
  const node = lab.node('worker2');
  await node.run('echo 127.0.0.1 localhost > /var/hosts; mount --bind -o ro /var/hosts /etc/hosts');
  await eventually(async () => expect(await faultsOf(node)).toContain('hosts-file-unwritable'));
  await node.run('mount -o remount,bind,rw /etc/hosts');
  await eventually(async () => expect(await eventsOf(node)).toContain('names back in /etc/hosts'));
  expect(await node.run('cat /etc/hosts')).toContain('server1.internal');
  await eventually(async () => expect(await faultsOf(node)).toEqual([]));
});

test('CoreDNS starts on a server that has no resolver, and whose daemon has written it no rule', async () => {
  await server.run(`systemctl stop holdfast; : > /etc/resolv.conf; rm ${paths.programs}/coredns/forward.conf`);
  onTestFinished(async () => void (await server.run('systemctl start holdfast')));
  await lab.kubectl('--namespace kube-system delete pod --selector k8s-app=kube-dns');
  await eventually(async () => expect(await lookUp('kubernetes.default.svc.cluster.local')).toBe('10.96.0.1'));
});

test('a host that holds thousands of silent connections shuts no other out', async () => {
  const address = await server.address();
  const holder = `let opened = 0;
    const count = () => ++opened === 3000 && fs.writeFileSync('/run/crowded', '');
    const hold = () => net.connect(6440, '${address}', count).on('error', () => {}).on('close', hold).resume();
    Array.from({ length: 3000 }, hold)`;
  const crowd = lab.node('worker3');
  await crowd.run(['systemd-run', '--quiet', '--unit=crowd', '--property=RuntimeMaxSec=40', 'node', '-e', holder]);
  await eventually(() => crowd.run('test -e /run/crowded'));
  const hello = `curl --silent --show-error --fail --insecure --max-time 10 https://${address}:6440/v1/hello`;
  for (const node of [lab.node('worker2'), crowd]) {
    expect(await node.json(hello)).toHaveProperty('authority');
  }
  await crowd.run('systemctl stop crowd');
});
