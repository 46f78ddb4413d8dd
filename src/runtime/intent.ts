import { join } from 'node:path';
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
