import type { Source, Task } from '../../base/tasks.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { KeptObjects } from '../../runtime/feature.ts';
import { keepObjects } from '../../runtime/objects/keeper.ts';
import type { Manifest } from '../../runtime/objects/objects.ts';

/** Keeps every part's objects in the API. */
export function keepAddOns(context: NodeContext, leaseRemade: Source): Task {
  const { api, problems, node, cluster } = context;
  const isNewCluster = !node.value.registered && cluster.value.epoch === 1;
  // Noted as each pass lists them, since a supplier's list may have changed by the time that one is remade.
  let supplierOf = new Map<Manifest, KeptObjects>();
  // One keeper for all spells as the leader: a new one would take a deleted object for one that was never made.
  let keeper: Task | undefined;
  return (signal) => {
    const suppliers = context.parts.flatMap((part) => part.objects ?? []);
    keeper ??= keepObjects({
      api,
      id: 'add-ons',
      problems,
      on: [leaseRemade, ...suppliers.flatMap(({ on = [] }) => on)],
      isNewCluster,
      async manifests() {
        supplierOf = new Map(suppliers.flatMap((supplier) => supplier.list().map((each) => [each, supplier] as const)));
        return [...supplierOf.keys()];
      },
      onRemade: async (manifest) => supplierOf.get(manifest)?.onRemade?.(manifest),
    });
    return keeper(signal);
  };
}
