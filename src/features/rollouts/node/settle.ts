import { messageOf } from '../../../base/errors.ts';
import { exists } from '../../../base/files.ts';
import { log } from '../../../base/log.ts';
import type { Host, Purpose } from './host.ts';
import type { Intent, Settings, Side } from './state.ts';
import { writeSysctl } from './sysctls.ts';
import { inWritingOrder } from './wanted.ts';

/** One change to the host. Each is safe to repeat. Going forward stops at the first failure; going back tries them all. */
export type Act = () => Promise<unknown>;

/** What puts settings on disk. */
export function writingActs({ disk, system }: Pick<Host, 'disk' | 'system'>, { files, enabled }: Settings): Act[] {
  const enabling = (wanted: boolean): Act[] =>
    Object.keys(enabled)
      .filter((unit) => enabled[unit] === wanted)
      .map((unit) => () => system.setEnabled(unit, wanted));
  const touchesUnits = Object.keys(files).some((path) => /\/systemd\/system(\/|$)/.test(path));
  return [
    // A unit is disabled while its file is still there, and enabled once it is.
    ...enabling(false),
    ...inWritingOrder(files).map(
      ([path, snapshot]) =>
        () =>
          disk.put(path, snapshot),
    ),
    () => relabel({ disk, system }, files),
    ...(touchesUnits ? [() => system.readUnitFiles()] : []),
    ...enabling(true),
  ];
}

/** A file that is renamed into place has its folder's SELinux label, which may not be the one for its own path. */
async function relabel({ disk, system }: Pick<Host, 'disk' | 'system'>, files: Settings['files']): Promise<void> {
  const written = Object.keys(files).filter((path) => files[path]?.type !== 'absent');
  if (written.length > 0 && (await exists(disk.pathOf('/sys/fs/selinux/enforce')))) {
    // A wrong label matters only where SELinux enforces, and there the health check sees what it breaks.
    await system.run(['restorecon', ...written]).catch((error: unknown) => log.warn(messageOf(error)));
  }
}

export function sysctlActs({ disk }: Pick<Host, 'disk'>, { sysctls }: Settings): Act[] {
  return Object.entries(sysctls).map(
    ([key, value]) =>
      () =>
        writeSysctl(disk, key, value),
  );
}

/** What makes written settings take effect, short of a reboot. */
export function activatingActs(host: Host, intent: Intent, side: Side, purpose: Purpose): Act[] {
  const { system, programs, settings } = host;
  const { disruption, target } = intent;
  const direction = intent.failure ? 'back' : 'forward';
  const switching = Object.keys(side.versions).length > 0;
  const switchPrograms = switching ? [() => programs.activate(side.versions, direction, purpose.signal)] : [];
  const { sources } = side;
  // New settings may need the reboot, which takes them up. The old ones must be in force even if none follows.
  const isNow = !disruption.reboot || direction === 'back';
  const switchSettings = sources
    ? [() => settings.write(sources), ...(isNow ? [() => settings.activate(purpose.signal)] : [])]
    : [];
  if (disruption.reboot) {
    return [...switchPrograms, ...switchSettings];
  }
  const running = (units: readonly string[], wanted: boolean): string[] =>
    units.filter((unit) => side.running[unit] === wanted);
  // Modules come first, because some sysctls exist only once they are loaded.
  const modules = direction === 'forward' ? (target.host.kernelModules ?? []) : [];
  return [
    ...modules.map((module) => () => system.run(['modprobe', module])),
    ...sysctlActs(host, side),
    ...switchPrograms,
    () => system.stop(running(Object.keys(side.running), false), purpose),
    () => system.restart(running(disruption.restart, true), purpose),
    () => system.reload(running(disruption.reload, true), purpose),
    ...switchSettings,
  ];
}

export async function doAll(acts: readonly Act[]): Promise<void> {
  for (const act of acts) {
    await act();
  }
}

/** Carries on past failures, and returns them. */
export async function tryAll(acts: readonly Act[], signal?: AbortSignal): Promise<unknown[]> {
  const failures: unknown[] = [];
  for (const act of acts) {
    await act().catch((error: unknown) => failures.push(error));
    signal?.throwIfAborted();
  }
  return failures;
}
