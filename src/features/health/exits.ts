import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { commandLine } from '../../base/clients/systemd-unit.ts';
import { exists, listFolder, readIfExists } from '../../base/files.ts';
import { DAEMON_UNIT, type ProgramName, unitOf } from '../../model/program.ts';
import { healthPaths } from '../../model/program-state.ts';
import { intentPath } from '../../runtime/units.ts';

type Recorded = ProgramName | 'daemon';

/** How one run of a program ended, as systemd saw it. */
export interface Exit {
  readonly invocation: string;
  /** systemd's word for it, such as exit-code, signal or oom-kill. */
  readonly result: string;
  /** exited, killed or dumped. */
  readonly kind: string;
  /** The exit code, or the signal's name without "SIG". */
  readonly status: string;
  /** How many processes the kernel has killed for memory in the unit's cgroup. */
  readonly oomKills: number;
}

/** On cgroup v2 and on v1. On v1 systemd does not tell an OOM kill from any other SIGKILL. */
function oomCounters(name: Recorded): string[] {
  const group = `system.slice/${name === 'daemon' ? DAEMON_UNIT : unitOf(name)}`;
  return [`/sys/fs/cgroup/${group}/memory.events`, `/sys/fs/cgroup/memory/${group}/memory.oom_control`];
}

function parseOomKills(text: string): number {
  return Number(/\boom_kill (\d+)/.exec(text)?.[1] ?? 0);
}

export async function readOomKills(name: Recorded): Promise<number> {
  return parseOomKills((await Promise.all(oomCounters(name).map(readIfExists))).join('\n'));
}

/**
 * The ExecStopPost line that leaves a record of each exit, whether or not the daemon is running.
 * Two digits of the invocation name the file, so unread records cannot pile up past 256.
 */
export function exitRecorder(name: Recorded): string {
  const record = `$INVOCATION_ID,$SERVICE_RESULT,$EXIT_CODE,$EXIT_STATUS,$(grep -hs '^oom_kill ' "$@")`;
  // A daemon that fails before its first start of a boot has not made the folder.
  const prepare = `umask 066; mkdir -p ${healthPaths.exits}`;
  const script = `${prepare}; echo "${record}" > ${healthPaths.exits}/${name}.$(printf %.2s "$INVOCATION_ID")`;
  // "-" ignores a failure, and "+" runs it as root outside the unit's sandbox.
  return `-+${commandLine(['/bin/sh', '-c', script, 'sh', ...oomCounters(name)])}`;
}

/** Undefined for a record that is still being written. */
export function parseExit(text: string): Exit | undefined {
  const [invocation = '', result = '', kind = '', status = '', counter] = text.split(',');
  if (counter === undefined || !text.endsWith('\n')) {
    return undefined;
  }
  return { invocation, result, kind, status, oomKills: parseOomKills(counter) };
}

export interface RecordedExit extends Exit {
  readonly at: Date;
  readonly intended: boolean;
}

/** Reads and removes the program's exit records, oldest first. */
export async function takeExits(name: Recorded): Promise<RecordedExit[]> {
  const exits: RecordedExit[] = [];
  for (const file of await listFolder(healthPaths.exits)) {
    const path = join(healthPaths.exits, file);
    const exit = file.startsWith(`${name}.`) ? parseExit((await readIfExists(path)) ?? '') : undefined;
    if (exit) {
      const intent = intentPath(exit.invocation);
      exits.push({ ...exit, at: (await stat(path)).mtime, intended: await exists(intent) });
      await rm(path, { force: true });
      await rm(intent, { force: true });
    }
  }
  return exits.sort((a, b) => a.at.getTime() - b.at.getTime());
}

const SYSTEMD_COULD_NOT_EXECUTE = '203';

/** Completes "etcd ...". `oomKillsBefore` is the cgroup's counter from when the run was first seen. */
export function describeExit(exit: Exit, oomKillsBefore: number): string {
  if (exit.result === 'oom-kill' || (exit.status === 'KILL' && exit.oomKills > oomKillsBefore)) {
    return "was killed by the kernel's out-of-memory killer";
  }
  if (exit.result === 'watchdog') {
    return "froze, and was killed by systemd's watchdog";
  }
  if (exit.kind === 'killed' || exit.kind === 'dumped') {
    return `was killed by SIG${exit.status}`;
  }
  // With no main process, only an ExecStartPre can have given a code.
  if (exit.kind === '' && exit.result === 'exit-code') {
    return 'failed a check before its start';
  }
  if (exit.kind !== 'exited') {
    return `could not be started by systemd (${exit.result})`;
  }
  return exit.status === SYSTEMD_COULD_NOT_EXECUTE
    ? 'could not be executed: its file is missing, damaged or not executable'
    : `exited with code ${exit.status}`;
}
