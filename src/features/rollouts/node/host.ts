import { Failure } from '../../../base/errors.ts';
import type { ConfigSource } from '../../../runtime/config/load.ts';
import type { Versions } from '../config/render.ts';
import type { Layer } from '../resources/cluster-config.ts';
import type { Order } from '../resources/node-record.ts';
import type { Disk } from './disk.ts';
import type { Stores } from './state.ts';

export interface Purpose {
  readonly because: string;
  readonly requestedBy: string;
  readonly signal: AbortSignal;
}

/** systemd would not reboot now, and may later. */
export class RebootRefused extends Failure {}

/** What an update asks of systemd and the kernel. */
export interface System {
  /** Runs a program and gives its output. */
  run(argv: readonly string[]): Promise<string>;
  isEnabled(unit: string): Promise<boolean>;
  isRunning(unit: string): Promise<boolean>;
  /** Durable when it returns. Disabling a unit that does not exist is no failure. */
  setEnabled(unit: string, enabled: boolean): Promise<void>;
  readUnitFiles(): Promise<void>;
  restart(units: readonly string[], purpose: Purpose): Promise<void>;
  reload(units: readonly string[], purpose: Purpose): Promise<void>;
  stop(units: readonly string[], purpose: Purpose): Promise<void>;
  /** What a reboot must wait for, if anything. */
  whyNoReboot(): Promise<string | undefined>;
  /** Returns only by failing, or when the signal aborts because the host is going down. */
  reboot(purpose: Purpose): Promise<never>;
  /** Sets up, or takes away, what rolls back an update that keeps the daemon itself from running. */
  setGuard(armed: boolean): Promise<void>;
}

/** Changes the versions of the node's programs. */
export interface ProgramSwitch {
  /** What this node runs. */
  current(): Promise<Versions>;
  /** Refuses versions that this node may not go to from its own. */
  checkSkew(versions: Versions, signal: AbortSignal): Promise<void>;
  /** Fetches and verifies, and changes nothing. */
  prepare(versions: Versions, signal: AbortSignal): Promise<void>;
  /** Safe to repeat. It may restart the daemon. */
  activate(versions: Versions, direction: 'forward' | 'back', signal: AbortSignal): Promise<void>;
}

export interface SettingsPlan {
  readonly before: ConfigSource[];
  readonly after: ConfigSource[];
  /** Whether the config in force changes by it. */
  readonly matters: boolean;
}

/** Changes the settings that the node has from its ClusterConfigs. */
export interface SettingsSwitch {
  /** Undefined if it has these already. Refuses what it could not run with, and with `tries` asks the programs too. */
  plan(layers: readonly Layer[], tries: boolean): Promise<SettingsPlan | undefined>;
  /** The daemon takes them up at its next start, if not before. */
  write(sources: readonly ConfigSource[]): Promise<void>;
  /** Puts what is written in force, and confirms it. */
  activate(signal: AbortSignal): Promise<void>;
  /** Returns once the programs have run with it. Fails if they have not, or have failed since. */
  confirm(signal: AbortSignal): Promise<void>;
}

/** What is wrong, by the name of each check; an empty string for a check that passes. */
export type Health = Readonly<Record<string, string>>;

/** The check that the node reaches other nodes at all. */
export const NETWORK_CHECK = 'network';

export interface Host {
  readonly bootId: string;
  readonly disk: Disk;
  readonly stores: Stores;
  readonly system: System;
  readonly programs: ProgramSwitch;
  readonly settings: SettingsSwitch;
  /** Looks afresh, at the node and at these units. */
  health(units: readonly string[], signal: AbortSignal): Promise<Health>;
  diagnose(signal: AbortSignal): Promise<string[]>;
  /** Adds to the node's timeline. */
  record(action: string, message: string, order: Order, evidence?: readonly string[]): Promise<void>;
}
