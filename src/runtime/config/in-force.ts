// Which config a node runs. The one on disk may be mistyped, on trial, or undone.

import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { parseYaml } from '../../base/yaml.ts';
import type { Config } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';
import { type Migration, type Stored, storedFile } from '../stored.ts';
import { sourcesSchema } from './from-cluster.ts';
import { type ConfigSource, parseSources, readSources } from './load.ts';
import { followsData, requireSafeChange } from './safe-change.ts';

const keptSchema = z.object({
  sources: sourcesSchema,
  /** The programs were seen ready with it. Release 0.1 kept any config that it could read. */
  ran: z.boolean().optional(),
});

export const trialSchema = z.object({
  sources: sourcesSchema,
  /** What to go back to. A node's first config has none, nor has one that follows data to another folder. */
  fallback: keptSchema.optional(),
  /** `passed` is still watched for a late crash. In the last two, the fallback is in force. */
  stage: z.enum(['trying', 'passed', 'undoing', 'rejected']),
  /** The programs whose flags or files it changes. */
  programs: z.array(z.string()),
  /** Programs that are down without it too. */
  excused: z.array(z.string()),
  failure: z
    .object({
      program: z.string(),
      how: z.string(),
      settings: z.string(),
      /** The program named a setting in its last words, and is known to have run without it. */
      certain: z.boolean(),
    })
    .optional(),
});

export type KeptConfig = z.output<typeof keptSchema>;
export type Trial = z.output<typeof trialSchema>;

/** In format 1 a text could be one that parsed only once its code fence and no-break spaces were taken out. */
const asParsed: Migration = {
  up(older) {
    const sources = sourcesSchema.parse(older.sources).map(({ name, text }) => {
      try {
        parseYaml(text, name);
        return { name, text };
      } catch {
        return { name, text: text.replace(/^```[a-z]*[ \t]*$/gm, '').replaceAll('\u00a0', ' ') };
      }
    });
    return { ...older, sources };
  },
  down: (newer) => newer,
};

export const lastGoodFile: Stored<KeptConfig> = storedFile(`${paths.state}/last-good-config.json`, keptSchema, [
  asParsed,
]);
export const trialFile: Stored<Trial> = storedFile(`${paths.state}/config-trial.json`, trialSchema);

export interface ConfigRecords {
  readonly good: KeptConfig | undefined;
  readonly trial: Trial | undefined;
}

/** A damaged record counts as none: the config on disk makes it again. */
export async function readConfigRecords(): Promise<ConfigRecords> {
  const none = (): undefined => undefined;
  const [good, trial] = await Promise.all([lastGoodFile.read().catch(none), trialFile.read().catch(none)]);
  return { good, trial };
}

export function isUndone(trial: Trial | undefined): boolean {
  return trial?.stage === 'undoing' || trial?.stage === 'rejected';
}

function runningSources({ good, trial }: ConfigRecords): ConfigSource[] | undefined {
  return (isUndone(trial) ? trial?.fallback : (trial ?? good))?.sources;
}

export interface ReadConfig {
  readonly sources: ConfigSource[];
  readonly config: Config;
}

/** What the daemon last put in force, if it has ever run here. */
export async function readRunning(records?: ConfigRecords): Promise<ReadConfig | undefined> {
  const sources = runningSources(records ?? (await readConfigRecords()));
  const config = sources && (await parseSources(sources).catch(() => undefined));
  return sources && config && { sources, config };
}

/** The config on disk, unless it is refused. With none running it can only be the one that the node was made with. */
export async function readAcceptable(running: Config | undefined): Promise<ReadConfig> {
  const sources = await readSources();
  const config = await parseSources(sources);
  if (running) {
    await requireSafeChange(config, sources, running);
  }
  return { sources, config };
}

async function readInForce(): Promise<ReadConfig> {
  const records = await readConfigRecords();
  const running = await readRunning(records);
  if (!running) {
    return readAcceptable(undefined);
  }
  const onDisk = await readAcceptable(running.config).catch(() => undefined);
  if (!onDisk || (isUndone(records.trial) && isDeepStrictEqual(onDisk.sources, records.trial?.sources))) {
    return running;
  }
  return isDeepStrictEqual(onDisk.config.programs, running.config.programs) ||
    (await followsData(onDisk.config, running.config))
    ? onDisk
    : { sources: running.sources, config: { ...onDisk.config, programs: running.config.programs } };
}

/**
 * For commands, whatever has been typed into the config since. `programs` is what the programs run with. The rest needs
 * no reload to reach a command, so it is the disk's, unless that is refused or was undone.
 */
export async function configInForce(): Promise<Config> {
  return (await readInForce()).config;
}

/** The files of a config that the programs run with, for a backup. */
export async function sourcesInForce(): Promise<ConfigSource[]> {
  return (await readInForce()).sources;
}

/** Whether a program's exit at this moment may be the work of a config that holdfast is trying, or undoing. */
export async function isOnTrial(program: string): Promise<boolean> {
  const { trial } = await readConfigRecords();
  const isOpen = trial?.stage === 'trying' || trial?.stage === 'undoing';
  return isOpen && trial.programs.length > 0 && !trial.excused.includes(program);
}
