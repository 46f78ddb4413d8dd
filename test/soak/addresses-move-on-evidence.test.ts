import { describe, expect, test } from 'vitest';
import { SECOND, sleep } from '../../src/base/time.ts';
import { LONG_GRACE } from '../../src/features/address/choice.ts';
import { paths } from '../../src/model/paths.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, workers: 3, blank: 1, networks: 2, config: { network: 'none' } });
const LONG = { timeout: LONG_GRACE + 30 * SECOND, interval: SECOND };

async function addressOf(node: TestNode): Promise<string> {
  return (await node.json<{ address: string }>(`cat ${paths.state}/node.json`)).address;
}

describe.concurrent('side by side', () => {
  test('a second link that does not reach the cluster is never taken', async () => {
    const node = lab.node('worker1');
    const home = await node.address();
    await node.run(`ip address delete ${home}/24 dev eth0`);
    // What is tested is that nothing happens, so there is no condition to wait for.
    await sleep(LONG_GRACE + 15 * SECOND);
    expect(await addressOf(node)).toBe(home);
    expect(await node.attempt('holdfast status')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('no longer has'),
    });
  });

  test('one that does is taken after the grace time, until the first is back', async () => {
    const node = lab.node('worker2');
    const home = await node.address();
    const second = await node.run("ip -4 -brief address show eth1 | grep -oE '([0-9]+\\.){3}[0-9]+'");
    await node.run(
      `ip address delete ${home}/24 dev eth0; ip route replace default via ${second.replace(/\d+$/, '1')}`,
    );
    await sleep(25 * SECOND);
    expect(await addressOf(node)).toBe(home);
    await eventually(async () => expect(await addressOf(node)).toBe(second), LONG);
    await node.run(`systemctl restart holdfast; ip address add ${home}/24 dev eth0`);
    await eventually(async () => expect(await addressOf(node)).toBe(home));
    await eventually(async () => expect(await lab.kubectl('get node worker2 --output=wide')).toContain(home), LONG);
  });

  test("with another's pod network, flushed Service rules come back with an event", async () => {
    const node = lab.node('worker3');
    const repairs = async (): Promise<number> =>
      (await node.run(`cat ${paths.events}/current.jsonl`)).match(/had removed its packet rules/g)?.length ?? 0;
    // kube-proxy may notice the second of these before holdfast does.
    for (const [done, flush] of ['iptables -F; iptables -t nat -F', 'nft flush ruleset'].entries()) {
      await eventually(() => node.run('iptables -t nat -S OUTPUT | grep KUBE-SERVICES'));
      await eventually(async () =>
        expect(await node.run('holdfast status || true')).not.toContain('service-rules-missing'),
      );
      await node.run(flush);
      await eventually(async () => expect(await repairs()).toBe(done + 1), { timeout: 60 * SECOND, interval: SECOND });
    }
    await eventually(() => node.run('curl --silent --insecure --max-time 5 https://10.96.0.1/livez'));
  });

  test('preflight names what the cluster would cut off, and a file that cannot be written', async () => {
    const node = lab.node('blank1');
    await node.run(`
      echo nameserver 10.96.0.2 > /etc/resolv.conf
      ip route add 10.244.7.0/24 dev eth1 table 52
      mount --bind -o ro /etc/hosts /etc/hosts
    `);
    const { code, stdout } = await node.attempt('HTTPS_PROXY=http://10.244.0.9:3128 holdfast preflight');
    for (const cause of [
      'name server 10.96.0.2',
      'proxy 10.244.0.9',
      'route to 10.244.7.0/24',
      'must write /etc/hosts',
    ]) {
      expect(stdout).toContain(cause);
    }
    expect(code).toBe(1);
  });
});
