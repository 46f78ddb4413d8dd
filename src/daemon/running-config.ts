import { isDeepStrictEqual } from 'node:util';
import { lastGoodFile } from '../config/in-force.ts';
import { parseSources, readSources } from '../config/load.ts';
import { type Config, requireFit } from '../config/schema.ts';
import type { NodeState } from '../config/state.ts';
import { messageOf } from '../host/errors.ts';
import { recordEvent } from '../host/events.ts';
import { log } from '../host/log.ts';
import { Watched } from '../host/tasks.ts';

/** The config in force. A bad one on disk never replaces it, not even across a restart or a reboot. */
export class RunningConfig {
  readonly current: Watched<Config>;
  /** Why the config on disk is not the one in force. */
  problem: string | undefined;
  readonly #state: NodeState;

  private constructor(state: NodeState, config: Config, problem?: string) {
    this.#state = state;
    this.current = new Watched(config);
    this.problem = problem;
  }

  static async open(state: NodeState): Promise<RunningConfig> {
    try {
      return new RunningConfig(state, await readAndKeep(state));
    } catch (error) {
      const saved = await lastGoodFile.read();
      if (!saved) {
        throw error;
      }
      await reportRefusal(error);
      return new RunningConfig(state, await parseSources(saved.sources), messageOf(error));
    }
  }

  async reload(): Promise<void> {
    try {
      const config = await readAndKeep(this.#state);
      this.problem = undefined;
      const keys = Object.keys({ ...config, ...this.current.value }) as (keyof Config)[];
      const changed = keys.filter((key) => !isDeepStrictEqual(config[key], this.current.value[key]));
      if (changed.length > 0) {
        const message = `the config was reloaded, with changes to ${changed.join(', ')}`;
        await recordEvent({ component: 'config', action: 'reloaded', message, requestedBy: 'an operator' });
        this.current.set(config);
      }
    } catch (error) {
      this.problem = messageOf(error);
      await reportRefusal(error);
      throw error;
    }
  }
}

async function readAndKeep(state: NodeState): Promise<Config> {
  const sources = await readSources();
  const config = await parseSources(sources);
  requireFit(config, state.cluster, state.node.name);
  await lastGoodFile
    .write({ sources })
    .catch((error: unknown) => log.warn(`cannot save the config: ${messageOf(error)}`));
  return config;
}

function reportRefusal(error: unknown): Promise<void> {
  const message = 'the config on disk was refused, and the last good one stays in force';
  return recordEvent({ component: 'config', action: 'refused', message, evidence: messageOf(error).split('\n') });
}
