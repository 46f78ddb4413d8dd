import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Duplex } from 'node:stream';
import { runCommand, tryCommand } from '../../base/command.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { waitFor } from '../../base/retry.ts';
import { serializer } from '../../base/tasks.ts';
import { SECOND } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';
import { addressOf, HUB_HOST, OUTSIDE_RESOLVER } from '../addresses.ts';
import { destroyCgroups, inCgroups, makeCgroup, type Placement } from '../cgroups.ts';
import { enterProcess } from '../enter.ts';
import { type Lab, SHARED_IN_NODE, sharedStore } from '../layout.ts';
import type { Plan, PlannedNode } from '../plan.ts';
import type { Link, NodeState } from '../protocol.ts';
import bootScript from './boot.sh';
import { applyAddresses, applyLink, plugIn, unplug, type Wiring } from './network.ts';

export interface Surroundings {
  readonly lab: Lab;
  readonly plan: Plan;
  /** The lab's own cgroup in each hierarchy. */
  readonly cgroups: readonly Placement[];
}

interface Boot {
  readonly child: ChildProcess;
  /** Set once systemd answers. */
  pid?: number;
}

/** One node: its power switch and its cables. Changes to it happen one at a time. */
export class Machine {
  readonly name: string;
  readonly wiring: Wiring;
  readonly #planned: PlannedNode;
  readonly #around: Surroundings;
  readonly #folder: string;
  readonly #cgroups: readonly string[];
  readonly #inTurn = serializer();
  #boot: Boot | undefined;
  #powered = false;
  #boots = 0;

  constructor(planned: PlannedNode, serial: number, around: Surroundings) {
    const { name } = planned;
    this.name = name;
    this.wiring = {
      name,
      networks: around.plan.networks,
      serial,
      host: serial,
      link: 'connected',
      loss: 0,
      unaddressed: false,
    };
    this.#planned = planned;
    this.#around = around;
    this.#folder = join(around.lab.nodes, name);
    this.#cgroups = around.cgroups.map(({ folder }) => join(folder, name));
  }

  get state(): NodeState {
    const { networks, host, link, loss, unaddressed } = this.wiring;
    return {
      ...this.#planned,
      power: this.#powered ? 'on' : 'off',
      link,
      loss,
      unaddressed,
      address: addressOf(0, host),
      addresses: Array.from({ length: networks }, (_, network) => addressOf(network, host)),
      boots: this.#boots,
      pid: this.#boot?.pid,
    };
  }

  powerOn(): Promise<void> {
    return this.#inTurn(() => (this.#boot ? Promise.resolve() : this.#start()));
  }

  powerOff(): Promise<void> {
    return this.#inTurn(() => this.#stop({ powered: false }));
  }

  setLink(link: Link): Promise<void> {
    return this.#inTurn(async () => {
      this.wiring.link = link;
      if (this.#boot) {
        await applyLink(this.wiring);
      }
    });
  }

  setHost(host: number): Promise<void> {
    return this.#inTurn(async () => {
      this.wiring.host = host;
      if (this.#boot?.pid) {
        await applyAddresses(this.wiring, this.#boot.pid);
      }
    });
  }

  setUnaddressed(unaddressed: boolean): Promise<void> {
    return this.#inTurn(async () => {
      const changes = unaddressed !== this.wiring.unaddressed;
      this.wiring.unaddressed = unaddressed;
      if (changes && this.#boot?.pid) {
        await applyAddresses(this.wiring, this.#boot.pid, 1);
      }
    });
  }

  /** The cables go first: a machine that loses power says goodbye on none of its connections. */
  async #stop({ powered }: { powered: boolean }): Promise<void> {
    const boot = this.#boot;
    this.#boot = undefined;
    this.#powered = powered;
    await unplug(this.wiring);
    // The kernel ends a whole pid namespace with its first process, so no program sees another die.
    boot?.child.kill('SIGKILL');
    await destroyCgroups(this.#cgroups);
  }

  async #start(): Promise<void> {
    try {
      await this.#prepare();
      const boot: Boot = { child: this.#spawn() };
      this.#boot = boot;
      this.#powered = true;
      let said = '';
      boot.child.stderr?.on('data', (chunk: Buffer) => {
        said = (said + chunk.toString()).slice(-2000);
      });
      const ended = once(boot.child, 'exit').then(([, signal]) => {
        this.#onEnd(boot, signal === 'SIGHUP');
        throw new Failure(`${this.name} did not boot: ${said.trim() || 'its systemd ended'}`);
      });
      boot.pid = await Promise.race([ended, this.#bringUp(boot.child)]);
      this.#boots++;
      log.info(`${this.name} has booted`);
    } catch (error) {
      await this.#stop({ powered: false });
      throw error;
    }
  }

  async #prepare(): Promise<void> {
    const disk = join(this.#folder, 'var');
    const { diskMiB } = this.#around.plan;
    const isNew = (await mkdir(disk, { recursive: true })) !== undefined;
    if (isNew && diskMiB) {
      // Mounted in the hub's own namespace, where it outlasts the node's boots.
      await runCommand(['mount', '-t', 'tmpfs', '-o', `size=${diskMiB}m,mode=755`, 'disk', disk]);
    }
    await Promise.all(this.#cgroups.map(makeCgroup));
  }

  #spawn(): ChildProcess {
    const { lab, plan, cgroups } = this.#around;
    const hierarchies = cgroups
      .filter(({ mount }) => mount !== '/sys/fs/cgroup')
      .map(({ mount, controllers }) => `${relative('/sys/fs/cgroup', mount)}:${controllers}`);
    // On v2 the node's top cgroup must hold no process, so unshare, which stays outside, does not enter it.
    const enter = inCgroups(this.#cgroups, ['unshare', '--cgroup', '/bin/sh', '-c', bootScript, 'boot']);
    const namespaces = ['--mount', '--uts', '--ipc', '--net', '--pid'];
    return spawn('setpriv', ['--pdeathsig', 'KILL', 'unshare', ...namespaces, '--kill-child', ...enter], {
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
      env: {
        PATH: process.env.PATH,
        NAME: this.name,
        FOLDER: this.#folder,
        SHARED: lab.shared,
        SHARED_AT: SHARED_IN_NODE,
        STORE: sharedStore(),
        STORE_AT: paths.sharedStore,
        RESOLVER: plan.internet ? OUTSIDE_RESOLVER : addressOf(0, HUB_HOST),
        NODE_BINARY: process.execPath,
        CGROUPS: hierarchies.join(' '),
      },
    });
  }

  async #bringUp(child: ChildProcess): Promise<number> {
    const channel = child.stdio[3] as Duplex;
    // A script that fails closes the channel; its exit tells the story.
    channel.on('error', () => {});
    const pid = Number(await new Promise((resolve) => channel.once('data', resolve)));
    await plugIn(this.wiring, pid);
    channel.end('\n');
    await waitFor({ what: `systemd on ${this.name}`, timeout: 60 * SECOND, interval: 20 }, async () => {
      if (child.exitCode !== null || child.signalCode !== null) {
        throw new Failure(`${this.name} ended while it booted`);
      }
      // Until the script has changed its root, this path leads to the host's files.
      const socket = `/proc/${pid}/root/run/dbus/system_bus_socket`;
      return (await exists(`/proc/${pid}/root/run/lab/boot_id`)) && exists(socket);
    });
    // Units of holdfast's may take long to start, or never do. The machine is up without them.
    await tryCommand(await enterProcess(pid, ['systemctl', 'start', 'systemd-logind.service']));
    return pid;
  }

  /** The kernel reports a reboot inside a pid namespace as SIGHUP, and a power-off as SIGINT. */
  #onEnd(boot: Boot, rebooting: boolean): void {
    delete boot.pid;
    this.#inTurn(async () => {
      if (this.#boot !== boot) {
        return;
      }
      log.info(`${this.name} ${rebooting ? 'is rebooting' : 'has shut down'}`);
      await this.#stop({ powered: rebooting });
      if (rebooting) {
        await this.#start();
      }
    }).catch((error: unknown) => log.error(messageOf(error)));
  }
}
