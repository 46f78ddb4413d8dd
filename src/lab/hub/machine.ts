import { once } from 'node:events';
import { join } from 'node:path';
import { Failure, messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { serializer } from '../../base/tasks.ts';
import { addressOf } from '../addresses.ts';
import { destroyCgroups, makeCgroup, type Placement } from '../cgroups.ts';
import { type Boot, type Driver, driverFor, type Site } from '../driver.ts';
import type { Lab } from '../layout.ts';
import type { Plan, PlannedNode } from '../plan.ts';
import type { Link, NodeState } from '../protocol.ts';
import { applyLink, unplug, type Wiring } from './network.ts';

export interface Surroundings {
  readonly lab: Lab;
  readonly plan: Plan;
  /** The lab's own cgroup in each hierarchy. */
  readonly cgroups: readonly Placement[];
}

interface Run extends Boot {
  /** Set once it takes commands. */
  pid?: number;
}

/** One node: its power switch and its cables. Changes to it happen one at a time. */
export class Machine {
  readonly name: string;
  readonly wiring: Wiring;
  readonly #planned: PlannedNode;
  readonly #site: Site;
  readonly #driver: Driver;
  readonly #cgroups: readonly string[];
  readonly #inTurn = serializer();
  #boot: Run | undefined;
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
    const cgroups = around.cgroups.map((each) => ({ ...each, folder: join(each.folder, name) }));
    this.#site = { ...around, wiring: this.wiring, folder: join(around.lab.nodes, name), cgroups };
    this.#driver = driverFor(around.plan);
    this.#cgroups = cgroups.map(({ folder }) => folder);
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
        await this.#driver.applyAddresses(this.#site, this.#boot.pid);
      }
    });
  }

  setUnaddressed(unaddressed: boolean): Promise<void> {
    return this.#inTurn(async () => {
      const changes = unaddressed !== this.wiring.unaddressed;
      this.wiring.unaddressed = unaddressed;
      if (changes && this.#boot?.pid) {
        await this.#driver.applyAddresses(this.#site, this.#boot.pid, 1);
      }
    });
  }

  /** The cables go first: a machine that loses power says goodbye on none of its connections. */
  async #stop({ powered }: { powered: boolean }): Promise<void> {
    const boot = this.#boot;
    this.#boot = undefined;
    this.#powered = powered;
    await unplug(this.wiring);
    boot?.child.kill('SIGKILL');
    await destroyCgroups(this.#cgroups);
  }

  async #start(): Promise<void> {
    try {
      await Promise.all(this.#cgroups.map(makeCgroup));
      const boot: Run = await this.#driver.boot(this.#site);
      this.#boot = boot;
      this.#powered = true;
      let said = '';
      boot.child.stderr?.on('data', (chunk: Buffer) => {
        said = (said + chunk.toString()).slice(-2000);
      });
      const ended = once(boot.child, 'exit').then(() => {
        this.#onEnd(boot);
        throw new Failure(`${this.name} did not boot: ${said.trim() || 'it ended'}`);
      });
      boot.pid = await Promise.race([ended, boot.bringUp()]);
      this.#boots++;
      log.info(`${this.name} has booted`);
    } catch (error) {
      await this.#stop({ powered: false });
      throw error;
    }
  }

  #onEnd(boot: Run): void {
    delete boot.pid;
    this.#inTurn(async () => {
      if (this.#boot !== boot) {
        return;
      }
      const rebooting = boot.isRebooting();
      log.info(`${this.name} ${rebooting ? 'is rebooting' : 'has shut down'}`);
      await this.#stop({ powered: rebooting });
      if (rebooting) {
        await this.#start();
      }
    }).catch((error: unknown) => log.error(messageOf(error)));
  }
}
