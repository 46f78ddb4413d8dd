import { rename } from 'node:fs/promises';
import { exists } from '../../base/files.ts';
import { readInput } from '../../base/input.ts';
import type { Progress } from '../../base/progress.ts';
import type { Config } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';
import { type ConfigSource, parseSources, readSources } from '../../runtime/config/load.ts';
import { placeFile } from '../../runtime/placed.ts';
import { withEnvironment, withoutLeftOver } from './from-environment.ts';

interface GivenOptions {
  /** A file, ours or another tool's, to read in place of the host's own config. */
  readonly config?: string | undefined;
  readonly progress: Progress;
}

export interface GivenConfig {
  readonly config: Config;
  /** The files that it was read from. */
  readonly sources?: readonly ConfigSource[];
  /** Makes it the host's config, if it came from elsewhere. */
  keep(): Promise<void>;
}

export async function readGivenConfig({ config: path, progress }: GivenOptions): Promise<GivenConfig> {
  const sources = await withoutLeftOver(await readSources(path));
  const given = path === undefined ? undefined : sources.pop();
  const text = given && (await import('../import/adopt.ts')).adoptConfig(given.text, given.name, progress);
  const all = given && text !== undefined ? [...sources, { ...given, text }] : sources;
  const read: GivenConfig = {
    config: await parseSources(all),
    sources: all,
    async keep() {
      // One that cannot be read as text is set aside like any other.
      const isSame = text === (await readInput(paths.config).catch(() => undefined));
      if (text === undefined || isSame) {
        return;
      }
      if (await exists(paths.config)) {
        const aside = `${paths.config}.${new Date().toISOString().replace(/\W/g, '')}`;
        await rename(paths.config, aside);
        progress.warn(`the config that was at ${paths.config} is now ${aside}`);
      }
      await placeFile(paths.config, text, 0o600);
    },
  };
  return withEnvironment(read, progress);
}
