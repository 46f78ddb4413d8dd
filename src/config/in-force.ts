import * as z from 'zod';
import { paths } from '../host/paths.ts';
import { type Stored, storedFile } from '../host/stored.ts';
import { type ConfigSource, loadConfig, parseSources } from './load.ts';
import type { Config } from './schema.ts';

export const lastGoodFile: Stored<{ sources: ConfigSource[] }> = storedFile(
  `${paths.state}/last-good-config.json`,
  z.object({ sources: z.array(z.object({ name: z.string(), text: z.string() })) }),
);

/** For commands that must work whatever has been typed into the config since: the one on disk, or else the last good one. */
export async function configInForce(): Promise<Config> {
  try {
    return await loadConfig();
  } catch (error) {
    const saved = await lastGoodFile.read().catch(() => undefined);
    if (!saved) {
      throw error;
    }
    return parseSources(saved.sources);
  }
}
