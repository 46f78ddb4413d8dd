import { type ChildProcess, spawn } from 'node:child_process';
import { on } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { runCommand } from '../../src/base/command.ts';
import { HOSTS, linkOf, STRANGER } from '../../src/features/network-policy/model/random.ts';
import type { Actions } from './policy-agent.ts';

/** A network namespace, which lasts as long as the agent in it. */
export class Space {
  readonly child: ChildProcess;
  #calls = 0;

  constructor(agent: string) {
    // With mounts of its own, so that /sys shows its own links.
    const script = 'mount -t sysfs sysfs /sys; ip link set lo up; exec "$0" "$1"';
    this.child = spawn('unshare', ['--net', '--mount', 'sh', '-ec', script, process.execPath, agent], {
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    });
  }

  async ask<Name extends keyof Actions>(
    action: Name,
    ...args: Parameters<Actions[Name]>
  ): Promise<Awaited<ReturnType<Actions[Name]>>> {
    const id = this.#calls++;
    this.child.send({ id, action, args });
    for await (const [answer] of on(this.child, 'message')) {
      if (answer.id === id) {
        return answer.error ? Promise.reject(new Error(answer.error)) : answer.value;
      }
    }
    throw new Error('the agent has ended');
  }

  shell(script: string): Promise<string> {
    return runCommand(['nsenter', '--net', '--target', String(this.child.pid), 'sh', '-ec', script]);
  }
}

/** The model's two hosts with the real pod network, some pods, and a stranger on their cable. Each goes by its address. */
export class Rig {
  readonly #spaces = new Map<string, Space>();
  #folder = '';

  at(address: string): Space {
    const space = this.#spaces.get(address);
    if (!space) {
      throw new Error(`nothing is at ${address}`);
    }
    return space;
  }

  async up(pods: readonly string[]): Promise<void> {
    this.#folder = await mkdtemp(join(tmpdir(), 'policy-'));
    const [entry, outfile] = [join(import.meta.dirname, 'policy-agent.ts'), join(this.#folder, 'agent.mjs')];
    await build({ entryPoints: [entry], bundle: true, platform: 'node', format: 'esm', outfile });
    await Promise.all(
      [STRANGER, ...HOSTS.map(({ address }) => address), ...pods].map((address) => this.#open(address)),
    );
    const stranger = this.at(STRANGER);
    await stranger.shell(`ip link add lan up type bridge; ip address add ${STRANGER}/24 dev lan`);
    for (const host of HOSTS) {
      const space = this.at(host.address);
      await stranger.shell(`ip link add to-${host.name} master lan up type veth peer eth0 netns ${space.child.pid}
        ip route add ${host.podRange} via ${host.address}`);
      await space.shell(`ip address add ${host.address}/24 dev eth0; ip link set eth0 up`);
      const plan = {
        ...host,
        clusterRange: '10.244.0.0/16',
        serviceRange: '10.96.0.0/16',
        mtu: 1450,
        tunnelPort: 8472,
        peers: HOSTS,
      };
      await space.ask('network', plan, join(this.#folder, host.name), join(this.#folder, `${host.name}.link`));
    }
    await Promise.all(pods.map((address) => this.plug(address, linkOf(address))));
  }

  /** Does for a pod what the bridge plugin does, in place of any link that it has. */
  async plug(address: string, link: string): Promise<void> {
    const gateway = address.replace(/\d+$/, '1');
    const host = HOSTS.find(({ podRange }) => podRange === address.replace(/\d+$/, '0/24'));
    const mac = linkOf(address)
      .replace('veth', '0200')
      .replace(/..(?!$)/g, '$&:');
    await this.at(address).shell(
      'ip link delete eth0 2>/dev/null || true; echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad',
    );
    await this.at(host?.address ?? '').shell(`
      ip link add ${link} mtu 1450 master holdfast0 up type veth peer eth0 mtu 1450 address ${mac} netns ${this.at(address).child.pid}
      ip link set ${link} type bridge_slave hairpin on`);
    await this.at(address).shell(
      `ip address add ${address}/24 dev eth0; ip link set eth0 up; ip route add default via ${gateway}`,
    );
  }

  async down(): Promise<void> {
    for (const { child } of this.#spaces.values()) {
      child.kill('SIGKILL');
    }
    await rm(this.#folder, { recursive: true, force: true });
  }

  async #open(address: string): Promise<void> {
    this.#spaces.set(address, new Space(join(this.#folder, 'agent.mjs')));
    await this.at(address).ask('serve');
  }
}
