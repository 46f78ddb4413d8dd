import { join } from 'node:path';
import { type JobOptions, runJob, showUnits, type UnitState } from '../base/clients/systemd.ts';
import { tolerate } from '../base/errors.ts';
import { writeDurably } from '../base/files.ts';
import { paths } from '../model/paths.ts';

export function intentPath(invocation: string): string {
  return join(paths.run, 'health', `${invocation}.intended`);
}

/** Marks a unit's run as about to be ended by holdfast, so that its exit is not taken for a crash, even by a later daemon. */
export async function intendExit(invocation: string): Promise<void> {
  await tolerate(writeDurably(intentPath(invocation), ''), 'ENOSPC');
}

/** Every stop and restart passes here, so that the timeline never takes one of holdfast's own for a crash. */
async function ownUpTo(units: readonly UnitState[]): Promise<void> {
  const running = units.filter(({ name, pid }) => name.startsWith('holdfast-') && pid);
  await Promise.all(running.map(({ invocation }) => intendExit(invocation)));
}

/** A unit that systemd does not know counts as stopped. */
export async function stopUnits(units: readonly string[], options?: JobOptions): Promise<void> {
  const known = (await showUnits(units, options?.signal)).filter((unit) => unit.loaded || unit.active !== 'inactive');
  const names = known.map((unit) => unit.name);
  await ownUpTo(known);
  await runJob(['stop'], names, options);
}

export async function restartUnits(units: readonly string[], options?: JobOptions): Promise<void> {
  await ownUpTo(await showUnits(units, options?.signal));
  await runJob(['restart'], units, options);
}
