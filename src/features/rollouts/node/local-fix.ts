import { isDeepStrictEqual } from 'node:util';
import { Failure } from '../../../base/errors.ts';
import { changedKeys, settingsOf } from '../config/entries.ts';
import { type Rendered, renderLayers, withVersions } from '../config/render.ts';
import type { ConfigSpec } from '../resources/machine-config.ts';
import type { UpdateState } from './state.ts';

// A fix for one node that needs no API. It goes through the same journal, health check and roll-back, without a drain.

export interface LocalFix {
  readonly target: Rendered;
  /** The pool's config under the fix. Left out when the fix is taken away. */
  readonly base?: Rendered | undefined;
}

/** The node's present config with these laid over it. */
export function withFix({ applied, base }: UpdateState, layers: readonly ConfigSpec[]): LocalFix {
  return { target: renderLayers('local', [applied.host, ...layers], applied.versions), base: base ?? applied };
}

export function withoutFix({ base }: UpdateState): { target: Rendered } {
  if (!base) {
    throw new Failure('this node has no local fix');
  }
  return { target: base };
}

/** What a node with a local fix would run under the pool's new config, and what of the fix it would lose by that. */
export function underNewConfig({ applied, base }: UpdateState, config: Rendered): LocalFix & { lost: string[] } {
  if (!base) {
    return { target: config, lost: [] };
  }
  // An upgrade has no say about the files.
  if (isDeepStrictEqual(base.host, config.host)) {
    return { target: withVersions(applied, config.versions), base: config, lost: [] };
  }
  const [fixed, wanted] = [settingsOf(applied.host), settingsOf(config.host)];
  const lost = changedKeys(settingsOf(base.host), fixed).filter(
    (subject) => !isDeepStrictEqual(fixed.get(subject), wanted.get(subject)),
  );
  return { target: config, lost };
}
