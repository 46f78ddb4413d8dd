import type { ChildProcess } from 'node:child_process';
import type { Progress } from '../base/progress.ts';
import type { Placement } from './cgroups.ts';
import type { Wiring } from './hub/network.ts';
import type { Lab } from './layout.ts';
import { namespaces } from './namespaces/driver.ts';
import type { Plan } from './plan.ts';
import { vm } from './vm/driver.ts';

/** Where one node lives. */
export interface Site {
  readonly lab: Lab;
  readonly plan: Plan;
  readonly wiring: Wiring;
  /** Holds its disk. */
  readonly folder: string;
  /** Its own cgroup in each hierarchy. */
  readonly cgroups: readonly Placement[];
}

/** One run of a node, from power-on until its process ends. */
export interface Boot {
  /** To kill it is to cut the power. Its standard error tells why it did not boot. */
  readonly child: ChildProcess;
  /** Plugs the node in, and gives the pid by which it is known once it takes commands. */
  bringUp(): Promise<number>;
  /** Whether the child, which has ended, did so for a reboot. */
  isRebooting(): boolean;
}

/** One kind of node. All else in the lab is the same for both. */
export interface Driver {
  /** The host's programs that it needs, each with its Debian package. */
  readonly needs: Readonly<Record<string, string>>;
  /** How many times as long as on the host things may take. */
  readonly slowness: number;
  /** Makes or checks what all nodes are made from. */
  prepare(progress: Progress): Promise<void>;
  boot(site: Site): Promise<Boot>;
  /** Gives a running node the addresses that its wiring now has on the first few networks. */
  applyAddresses(site: Site, pid: number, networks?: number): Promise<void>;
  /** The command line that runs `argv` as root in a running node. */
  enter(folder: string, pid: number, argv: readonly string[], hasTerminal?: boolean): Promise<string[]>;
}

export function driverFor(lab: { readonly vm?: boolean | undefined }): Driver {
  return lab.vm ? vm : namespaces;
}
