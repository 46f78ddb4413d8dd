import { BadInput } from '../../../base/errors.ts';
import type { Config } from '../../../model/config/schema.ts';
import type { Program } from '../../../model/program.ts';
import type { ReadConfig } from '../../../runtime/config/in-force.ts';
import { changedSettings } from '../../../runtime/config/settings.ts';
import { allPrograms } from '../../../runtime/features.ts';
import { readHostFacts } from '../../../runtime/programs/host-facts.ts';
import { readState } from '../../../runtime/state.ts';
import { locate } from '../../../runtime/store/installed.ts';
import { ask } from './ask.ts';
import { type Refusal, refusalsFor } from './blame.ts';

/**
 * Asks this node's programs whether they take what `next` changes of the config that is `running`. What they say of
 * that one too is let be. A program that gives no answer refuses nothing: the trial still follows.
 */
export async function tryOnPrograms(next: ReadConfig, running: Config): Promise<Refusal[]> {
  const changed = changedSettings(running.programs, next.config.programs, ['programs']);
  if (changed.length === 0) {
    return [];
  }
  const [before = [], after = []] = await programsWith([running, next.config]).catch(() => []);
  const tries = after.map(async (program) => {
    const own = changed.filter((setting) => setting[1] === program.name);
    const answer = own.length > 0 ? await ask(program) : undefined;
    if (!answer?.objections.length) {
      return [];
    }
    const former = before.find(({ name }) => name === program.name);
    return refusalsFor({ program: program.name, answer, before: former && (await ask(former)), changed: own, next });
  });
  return (await Promise.all(tries)).flat();
}

async function programsWith(configs: readonly Config[]): Promise<Program[][]> {
  const state = await readState();
  const [installed, host] = await Promise.all([locate(state.node.versions), readHostFacts()]);
  return Promise.all(
    configs.map((config) => allPrograms({ ...state, config, installed, host, kubeletSerial: undefined })),
  );
}

export async function requireProgramsAccept(next: ReadConfig, running: Config): Promise<void> {
  const refusals = await tryOnPrograms(next, running);
  if (refusals.length > 0) {
    throw new BadInput(refusals.map(({ message }) => message).join('\n'), {
      fix: 'Mend that setting, or take it out. Nothing was restarted.',
    });
  }
}
