import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { reloadSystemd, resetFailedUnits, showUnits, startUnits } from '../../base/clients/systemd.ts';
import { commandLine, renderEnvironmentFile, renderUnit } from '../../base/clients/systemd-unit.ts';
import { runCommand } from '../../base/command.ts';
import { tolerate } from '../../base/errors.ts';
import { readIfExists, removeDurably, writeDurably } from '../../base/files.ts';
import { compareText } from '../../base/text.ts';
import { paths } from '../../model/paths.ts';
import { DAEMON_UNIT, PROGRAM_NAMES, type Program, type ProgramName, unitOf } from '../../model/program.ts';
import { recordEvent } from '../../runtime/events.ts';
import { fileOf } from '../../runtime/programs/settings.ts';
import { stopUnits } from '../../runtime/units.ts';
import { exitRecorder } from './exits.ts';

/** A program whose files and unit are on disk and known to systemd. */
export interface Prepared {
  readonly program: Program;
  readonly fingerprint: string;
  /** The files that were rewritten for this fingerprint. */
  readonly changed: readonly string[];
}

// Each process carries the fingerprint that it started with, so no crash can make the daemon lose track of it.
const FINGERPRINT = 'HOLDFAST_FINGERPRINT';

/** Covers what a running program cannot take up without a restart, and nothing that the supervisor itself adds. */
export function fingerprintOf({ command, environment, files, service }: Program): string {
  const tables = [environment, files, service].map((table) =>
    Object.entries(table).sort(([first], [second]) => compareText(first, second)),
  );
  return createHash('sha256')
    .update(JSON.stringify([command, tables]))
    .digest('hex')
    .slice(0, 16);
}

/** Undefined for a process that has not reached its exec yet, or has ended. */
export async function runningFingerprint(pid: number): Promise<string | undefined> {
  const environment = (await tolerate(readIfExists(`/proc/${pid}/environ`), 'EACCES')) ?? '';
  const entry = environment.split('\0').find((variable) => variable.startsWith(`${FINGERPRINT}=`));
  return entry?.slice(FINGERPRINT.length + 1);
}

/**
 * Any user can ask systemd for a unit's Environment=, so what may hold a login goes in a file that only root reads.
 * The rest stays, since a drop-in's Environment= cannot override a file.
 */
function environmentOf({ name, environment }: Program): {
  shown: Record<string, string>;
  file: string;
  hidden: string;
} {
  const entries = Object.entries(environment);
  const hidden = entries.filter(([key, value]) => value.includes('@') || /password|token|secret/i.test(key));
  return {
    shown: Object.fromEntries(entries.filter((entry) => !hidden.includes(entry))),
    file: fileOf(name, 'environment'),
    hidden: renderEnvironmentFile(Object.fromEntries(hidden)),
  };
}

export function unitText(program: Program): string {
  const { shown, file, hidden } = environmentOf(program);
  return renderUnit({
    description: program.description,
    command: program.command,
    environment: { ...shown, [FINGERPRINT]: fingerprintOf(program) },
    unit: {
      // Units stop in the reverse order: the daemon first, so that it mends nothing during a shutdown.
      // runc and the kubelet talk to systemd over D-Bus, which must outlast them.
      After: ['network.target', 'dbus.service', ...program.needs.map(unitOf)].join(' '),
      Before: DAEMON_UNIT,
      // Boot does not wait for a disk that is mounted with nofail.
      RequiresMountsFor: [paths.state, ...(program.dataFolders ?? [])].map(quotePath),
      // The daemon backs off well before this limit, which is for when the daemon is away.
      StartLimitIntervalSec: 60,
      StartLimitBurst: 10,
    },
    service: {
      Type: 'exec',
      SyslogIdentifier: program.name,
      TimeoutStopSec: 10,
      // An API server's stack dump is tens of thousands of lines.
      LogRateLimitBurst: 100_000,
      // These programs hold keys and Secrets in the clear. On cgroup v2 a reload applies it; v1 ignores it.
      MemorySwapMax: 0,
      ...program.service,
      EnvironmentFile: hidden ? file : undefined,
      ExecStartPre: [
        // "+" runs it as root.
        ...(program.startCheck ? [`${program.service.User ? '+' : ''}${commandLine(program.startCheck)}`] : []),
        ...(program.service.ExecStartPre ? [program.service.ExecStartPre] : []),
      ],
      Restart: 'always',
      RestartSec: '100ms',
      ExecStopPost: [
        ...(program.service.ExecStopPost ? [program.service.ExecStopPost] : []),
        exitRecorder(program.name),
      ],
    },
  });
}

function quotePath(path: string): string {
  return /^[\w./-]+$/.test(path) ? path : `"${path.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
}

function unitPath(name: ProgramName): string {
  return join(paths.units, unitOf(name));
}

const accounts = new Set<string>();

/** It leaves an account that exists as it is. */
async function ensureAccount(name: string): Promise<void> {
  if (!accounts.has(name)) {
    await runCommand(['systemd-sysusers', '--inline', `u ${name} -`]);
    accounts.add(name);
  }
}

/** Writes a program's files, then its unit. Returns the paths that changed. */
export async function writeProgram(program: Program): Promise<string[]> {
  const unit = unitText(program);
  const { file, hidden } = environmentOf(program);
  const files = { ...program.files, ...(hidden ? { [file]: hidden } : {}) };
  const written = await Promise.all(
    Object.entries(files).map(async ([path, content]) => ((await writeDurably(path, content)) ? [path] : [])),
  );
  if (program.service.User) {
    await ensureAccount(program.service.User);
  }
  const unitChanged = await writeDurably(unitPath(program.name), unit);
  if (unitChanged && !hidden) {
    await removeDurably(file);
  }
  return [...written.flat(), ...(unitChanged ? [unitPath(program.name)] : [])];
}

/** One reload for all, and only if systemd holds an old copy: it reads a new unit on first use. */
export async function reloadIfStale(names: readonly ProgramName[], signal: AbortSignal): Promise<void> {
  const units = await showUnits(names.map(unitOf), signal);
  if (units.some((unit) => unit.needsReload || !unit.loaded)) {
    await reloadSystemd();
  }
}

/** An API server takes long to stop while its clients hold watches open, and when its etcd is gone. */
const STOPPED_LAST: readonly string[] = [unitOf('kube-apiserver'), unitOf('etcd')];

/** Stops several of a node's units, each while what it needs still runs. */
export async function stopInOrder(units: readonly string[], signal?: AbortSignal): Promise<void> {
  await stopUnits(
    units.filter((unit) => !STOPPED_LAST.includes(unit)),
    { signal },
  );
  for (const unit of STOPPED_LAST.filter((each) => units.includes(each))) {
    await stopUnits([unit], { signal });
  }
}

/** systemd tries a mount once, and gives up on a disk that is late. This has it try those that a program needs again. */
export async function retryMounts(name: ProgramName, signal: AbortSignal): Promise<void> {
  const required = await runCommand(['systemctl', 'show', '--property=Requires', '--value', unitOf(name)], { signal });
  // A name that holds an escape is shown in quotes, with the backslash doubled.
  const units = required.split(/\s+/).map((word) => word.replaceAll('"', '').replaceAll('\\\\', '\\'));
  const mounts = units.filter((unit) => unit.endsWith('.mount') && unit !== '-.mount');
  await startUnits(mounts, { wait: false, signal });
}

/** Stops and removes the units of programs that this node no longer runs. */
export async function removeOtherPrograms(wanted: readonly ProgramName[], signal: AbortSignal): Promise<void> {
  for (const name of PROGRAM_NAMES.filter((known) => !wanted.includes(known))) {
    if ((await readIfExists(unitPath(name)))?.includes(FINGERPRINT)) {
      const message = `stopped ${name}, which this node's config no longer calls for`;
      await stopUnits([unitOf(name)], { signal });
      await recordEvent({ component: name, action: 'stopped', message, requestedBy: 'holdfast' });
      await resetFailedUnits([unitOf(name)]);
      await removeDurably(unitPath(name));
      await reloadSystemd();
    }
  }
}
