import { loop } from '../../base/tasks.ts';
import { HOUR, MINUTE } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import type { Manifest } from '../../runtime/objects/objects.ts';
import { bindingsFor, withdrawOthers } from './roles.ts';

/** Binds the provider's groups to their roles. Without `oidc` in the config it asks the API nothing. */
export async function start({ api, config }: NodeContext): Promise<Part> {
  const list = (): Manifest[] => bindingsFor(config.value.oidc?.roles);
  // With the section gone, the bindings grant nobody anything. They are cleared away by a daemon that saw it go.
  let mayHaveBound = config.value.oidc !== undefined;
  config.subscribe(() => {
    mayHaveBound ||= config.value.oidc !== undefined;
  });
  const withdraw = loop({ name: 'OIDC roles', interval: HOUR, on: [config] }, async (signal) => {
    if (!mayHaveBound) {
      return undefined;
    }
    await withdrawOthers(api, list(), signal);
    // An apply that was under way may have made one again.
    return config.value.oidc ? MINUTE : undefined;
  });
  return { objects: { list, on: [config] }, leaderTasks: [withdraw] };
}
