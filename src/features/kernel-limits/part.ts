import { writeFile } from 'node:fs/promises';
import { tolerate } from '../../base/errors.ts';
import { loop } from '../../base/tasks.ts';
import { MINUTE } from '../../base/time.ts';
import type { Part } from '../../runtime/feature.ts';
import { footprintFile, readSysctls } from '../reset/footprint.ts';
import { RAISED_LIMITS } from '../reset/places.ts';
import { readUpdateState } from '../rollouts/node/state.ts';

export async function start(): Promise<Part> {
  return { tasks: [loop({ name: 'kernel limits', interval: MINUTE }, raiseLimits)] };
}

async function raiseLimits(): Promise<void> {
  const present = await readSysctls(Object.keys(RAISED_LIMITS));
  const low = Object.entries(RAISED_LIMITS).filter(([name, least]) => Number(present[name]) < least);
  for (const [name, least] of low) {
    if (!(await isSetByMachineConfig(name))) {
      await noteForReset(name, String(present[name]));
      // In a container the limits are the outer host's. Doctor tells when one is nearly spent.
      await tolerate(writeFile(`/proc/sys/${name}`, `${least}\n`), 'EROFS', 'EACCES', 'EPERM');
    }
  }
}

// A record that is damaged has a fault of its own, and is no reason to leave pods short.

async function isSetByMachineConfig(name: string): Promise<boolean> {
  const state = await readUpdateState().catch(() => undefined);
  return Object.keys(state?.applied.host.sysctls ?? {}).some((key) => key.replaceAll('.', '/') === name);
}

async function noteForReset(name: string, value: string): Promise<void> {
  const footprint = await footprintFile.read().catch(() => undefined);
  if (footprint && !(name in footprint.sysctls)) {
    await footprintFile.write({ ...footprint, sysctls: { ...footprint.sysctls, [name]: value } });
  }
}
