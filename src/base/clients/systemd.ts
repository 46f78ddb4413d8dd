import { runCommand, tryCommand } from '../command.ts';
import { MINUTE, SECOND } from '../time.ts';

export interface UnitState {
  readonly name: string;
  /** False when systemd has no file for the unit. */
  readonly loaded: boolean;
  /** active, activating, deactivating, inactive or failed. */
  readonly active: string;
  /** running, auto-restart, dead and so on. */
  readonly sub: string;
  /** success, or how the unit last failed, such as start-limit-hit. */
  readonly result: string;
  readonly pid: number | undefined;
  /** Names one run of the unit, in the journal too. Empty before the first. */
  readonly invocation: string;
  /** The unit's file has changed since systemd read it. */
  readonly needsReload: boolean;
}

export interface JobOptions {
  /** False returns once the job is queued. */
  readonly wait?: boolean;
  readonly signal?: AbortSignal | undefined;
}

const PROPERTIES = 'Id,LoadState,ActiveState,SubState,Result,MainPID,InvocationID,NeedDaemonReload';

/** Reads the output of `systemctl show`, in which an empty line ends each unit. */
export function parseUnitStates(text: string): UnitState[] {
  const blocks = text.split('\n\n').filter((block) => block.trim() !== '');
  return blocks.map((block) => {
    const value = (key: string): string => new RegExp(`^${key}=(.*)$`, 'm').exec(block)?.[1] ?? '';
    return {
      name: value('Id'),
      loaded: value('LoadState') !== 'not-found',
      active: value('ActiveState'),
      sub: value('SubState'),
      result: value('Result'),
      pid: Number(value('MainPID')) || undefined,
      invocation: value('InvocationID'),
      needsReload: value('NeedDaemonReload') === 'yes',
    };
  });
}

/** The units' states, in the order asked for. */
export async function showUnits(units: readonly string[], signal?: AbortSignal): Promise<UnitState[]> {
  if (units.length === 0) {
    return [];
  }
  const argv = ['systemctl', 'show', `--property=${PROPERTIES}`, '--', ...units];
  return parseUnitStates(await runCommand(argv, { signal, timeout: 30 * SECOND }));
}

export async function runJob(
  verb: readonly string[],
  units: readonly string[],
  options: JobOptions = {},
): Promise<void> {
  if (units.length > 0) {
    const patience = options.wait === false ? ['--no-block'] : [];
    const argv = ['systemctl', ...verb, ...patience, '--', ...units];
    await runCommand(argv, { signal: options.signal, timeout: 3 * MINUTE });
  }
}

export function startUnits(units: readonly string[], options?: JobOptions): Promise<void> {
  return runJob(['start'], units, options);
}

/** Asks the programs to read their own config again. For changed unit files, see `reloadSystemd`. */
export function reloadUnits(units: readonly string[], options?: JobOptions): Promise<void> {
  return runJob(['reload'], units, options);
}

/** Enabling and disabling also make systemd read its unit files again. */
export function enableUnits(units: readonly string[]): Promise<void> {
  return runJob(['enable', '--quiet'], units);
}

export function disableUnits(units: readonly string[]): Promise<void> {
  return runJob(['disable', '--quiet'], units);
}

/** Clears a failure and the start limit. A unit that is not loaded has neither, so its error is no failure. */
export async function resetFailedUnits(units: readonly string[]): Promise<void> {
  if (units.length > 0) {
    await tryCommand(['systemctl', 'reset-failed', '--', ...units]);
  }
}

/** Makes systemd read its unit files again. */
export async function reloadSystemd(): Promise<void> {
  await runCommand(['systemctl', 'daemon-reload']);
}

/** Sends lines such as READY=1 to systemd, if it started this process. The unit needs NotifyAccess=all. */
export async function notifySystemd(...assignments: string[]): Promise<void> {
  if (process.env.NOTIFY_SOCKET) {
    // Node has no unix datagram sockets.
    await runCommand(['systemd-notify', ...assignments]);
  }
}

export interface JournalQuery {
  readonly unit: string;
  /** Only what this process wrote. */
  readonly pid?: number | undefined;
  readonly lines: number;
  readonly signal?: AbortSignal | undefined;
}

/** The last lines that a unit's own processes wrote in this boot, without systemd's remarks about them. */
export async function lastJournalLines({ unit, pid, lines, signal }: JournalQuery): Promise<string[]> {
  const match = [`_SYSTEMD_UNIT=${unit}`, ...(pid ? [`_PID=${pid}`] : [])];
  const argv = ['journalctl', '--quiet', '--no-pager', '--boot', '--all', '--output=cat', `--lines=${lines}`, ...match];
  const output = await runCommand(argv, { signal, timeout: 15 * SECOND });
  return output.split('\n').filter((line) => line !== '');
}
