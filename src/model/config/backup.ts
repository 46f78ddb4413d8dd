import * as z from 'zod';
import { parseDuration, SECOND } from '../../base/time.ts';
import { paths } from '../paths.ts';
import * as value from './values.ts';

const FOLDER = `${paths.state}/backups`;
const absolutePath = z.string().startsWith('/', 'must be an absolute path');

export const backupSchema = z.strictObject({
  every: value.duration
    .pipe(z.string().refine((text) => parseDuration(text) >= 5 * SECOND, 'must be at least 5s'))
    .default('12h')
    .describe('How often each server writes a backup.'),
  keep: z.int().min(0).max(1000).default(6).describe('How many scheduled backups are kept. With 0, none is written.'),
  folder: absolutePath.default(FOLDER),
  passphraseFile: absolutePath.optional().describe('Backups are encrypted with the passphrase in this file.'),
  hook: value
    .listOf(value.text)
    .default([])
    .describe("A program and its arguments, run after each backup with the archive's path as its last argument."),
  unencrypted: z.boolean().default(false).describe('Lets the hook have backups that have no passphrase.'),
});

export type BackupSettings = z.output<typeof backupSchema>;

/** A drill has production's config, whose folder may be shared and whose hook writes over production's copies. */
export function settingsOn(
  cluster: { readonly drillOf?: string | undefined },
  settings: BackupSettings,
): BackupSettings {
  return cluster.drillOf === undefined ? settings : { ...settings, keep: 0, hook: [], folder: FOLDER };
}

export function isHookWithheld({ hook, passphraseFile, unencrypted }: BackupSettings): boolean {
  return hook.length > 0 && passphraseFile === undefined && !unencrypted;
}

export const WITHHELD_HOOK = {
  message: "backup.hook is not run, since it would ship the cluster's keys unencrypted",
  fix: 'Set backup.passphraseFile in the config. If the hook encrypts them itself, set backup.unencrypted: true.',
} as const;
