import { release } from 'node:os';
import * as z from 'zod';
import { readIfExists } from '../../base/files.ts';
import { readBootId } from '../../base/proc.ts';
import { loop, type Task, type Watched } from '../../base/tasks.ts';
import { DAY } from '../../base/time.ts';
import { healthPaths } from '../../model/program-state.ts';
import { VERSION } from '../../model/version.ts';
import { type NewEvent, recordEvent } from '../../runtime/events.ts';
import { storedFile } from '../../runtime/stored.ts';
import { describeExit, takeExits } from './exits.ts';

const shape = z.object({
  bootId: z.string(),
  /** The version of the kernel, the operating system, holdfast and each component. */
  versions: z.record(z.string(), z.string()),
  /** False from a daemon's start until its clean stop. */
  stopped: z.boolean(),
});

export type BootRecord = z.infer<typeof shape>;

const bootFile = storedFile(healthPaths.lastBoot, shape);

/** What the timeline should say of the step from the last record to this one. */
export function describeChanges(before: BootRecord | undefined, now: BootRecord): NewEvent[] {
  if (!before) {
    const evidence = Object.entries(now.versions).map(([name, version]) => `${name}: ${version}`);
    return [{ component: 'node', action: 'first-start', message: 'holdfast started on this host', evidence }];
  }
  const ending = before.stopped ? 'a clean stop' : 'a power cut or a crash: the last boot ended with no shutdown';
  const booted = { component: 'node', action: 'booted', message: `the host booted after ${ending}` };
  const changes = Object.entries(now.versions)
    .filter(([name, version]) => before.versions[name] !== version)
    .map(([name, version]) => `${name} changed from ${before.versions[name] ?? 'none'} to ${version}`)
    .map((message) => ({ component: 'node', action: 'changed', message }));
  return [...(before.bootId === now.bootId ? [] : [booted]), ...changes];
}

async function hostVersions(): Promise<Record<string, string>> {
  const system = (await readIfExists('/etc/os-release')) ?? (await readIfExists('/usr/lib/os-release')) ?? '';
  const name = /^PRETTY_NAME=["']?(.*?)["']?$/m.exec(system)?.[1] ?? 'unknown';
  return { kernel: release(), 'operating system': name, holdfast: VERSION };
}

/** Records boots, changed versions, and how the last daemon ended. */
export function recordBoots(node: Watched<{ readonly versions: Readonly<Record<string, string>> }>): Task {
  return async (signal) => {
    // A damaged record costs one comparison.
    let last = await bootFile.read().catch(() => undefined);
    await loop({ name: 'boot record', interval: DAY, on: [node] }, async () => {
      const versions = { ...node.value.versions, ...(await hostVersions()) };
      const now = { bootId: await readBootId(), versions, stopped: false };
      const deaths = (await takeExits('daemon'))
        .filter((exit) => exit.result !== 'success')
        .slice(-5)
        .map(
          (exit) =>
            `the daemon ${describeExit(exit, 0)} at ${exit.at.toISOString().slice(0, 19)}Z; this is its next run`,
        )
        .map((message) => ({ component: 'daemon', action: 'exited', message }));
      for (const event of [...describeChanges(last, now), ...deaths]) {
        await recordEvent(event);
      }
      last = now;
      await bootFile.write(now);
    })(signal);
    if (last) {
      await bootFile.write({ ...last, stopped: true });
    }
  };
}
