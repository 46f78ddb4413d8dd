import * as z from 'zod';
import { paths } from '../../model/paths.ts';
import { type Stored, storedFile } from '../../runtime/stored.ts';

const madeSchema = z.object({
  file: z.string(),
  kind: z.enum(['scheduled', 'upgrade']),
  takenAt: z.string(),
  bytes: z.int(),
  /** Why it may be worth less than the one before it. */
  doubt: z.string().optional(),
});
export type Made = z.output<typeof madeSchema>;

const ledgerSchema = z.object({
  /** The cluster and the epoch that all of this is about. */
  era: z.string(),
  /** The only files that retention may remove, in the order in which they were written. */
  made: z.array(madeSchema),
  /** When a backup was last written to the folder of the config. */
  writtenAt: z.string().optional(),
  /** When one last went to a hook, a pipe or another disk. */
  leftAt: z.string().optional(),
  /** Of a scheduled backup, until the hook next succeeds. */
  hookFailure: z.string().optional(),
});
export type Ledger = z.output<typeof ledgerSchema>;

export const ledgerFile: Stored<Ledger> = storedFile(`${paths.state}/backups.json`, ledgerSchema);

/** Another cluster or epoch starts a new ledger, and so does damage. What the old one listed is then kept for good. */
export async function readLedger(cluster: { readonly id: string; readonly epoch: number }): Promise<Ledger> {
  const era = `${cluster.id}-${cluster.epoch}`;
  const saved = await ledgerFile.read().catch(() => undefined);
  return saved?.era === era ? saved : { era, made: [] };
}
