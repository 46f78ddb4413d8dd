import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { Failure } from '../../../base/errors.ts';
import { waitFor } from '../../../base/retry.ts';
import { HOUR, SECOND } from '../../../base/time.ts';
import { currentUser } from '../../../runtime/events.ts';
import { callDaemon, DaemonDown } from '../../../runtime/routes/call-daemon.ts';
import { changedKeys, settingsOf } from '../config/entries.ts';
import { type Rendered, renderedSchema, renderLayers, withVersions } from '../config/render.ts';
import type { ConfigSpec } from '../resources/machine-config.ts';
import { orderSchema } from '../resources/node-record.ts';
import { openStores, type Result, type UpdateState } from './state.ts';

// A fix for one node that needs no API. It goes through the same journal, health check and roll-back, without a drain.

export const LOCAL_FIX_ROUTE = '/v1/updates/fix';

export const localFixSchema = z.object({ order: orderSchema, target: renderedSchema, base: renderedSchema.optional() });

export type LocalFix = Omit<z.infer<typeof localFixSchema>, 'order'>;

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

/** Hands the fix to the daemon and waits for the result. A reboot ends the wait, and not the update. */
export async function applyLocally(fix: LocalFix, healthTimeout: number): Promise<Result> {
  const order = {
    id: randomUUID(),
    config: fix.target.name,
    reboot: false,
    cause: 'a fix was applied on the node',
    requestedBy: currentUser(),
    restartedAt: '',
    resumedAt: '',
    healthTimeoutSeconds: Math.ceil(healthTimeout / SECOND),
    minHealthySeconds: 2,
  };
  await callDaemon({ path: LOCAL_FIX_ROUTE, body: { ...fix, order } }).catch((cause: unknown) => {
    const fixed = 'Mend the files by hand and start it; see "systemctl status holdfast".';
    throw cause instanceof DaemonDown ? new Failure(cause.message, { cause, fix: fixed }) : cause;
  });
  const { state } = openStores();
  return waitFor(
    { what: 'the daemon to apply the fix', timeout: 2 * healthTimeout + HOUR, interval: 200 },
    async () => {
      const result = (await state.read())?.lastLocal;
      return result?.order.id === order.id && result;
    },
  );
}
