import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import type { Source, Task } from '../../base/tasks.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { KeptObjects } from '../../runtime/feature.ts';
import { keepObjects } from '../../runtime/objects/keeper.ts';
import { type Manifest, pathOf } from '../../runtime/objects/objects.ts';

/** Keeps every part's objects in the API, and deletes those that a part has given up. */
export function keepAddOns(context: NodeContext, leaseRemade: Source): Task {
  const { api, problems, node, cluster } = context;
  const isNewCluster = !node.value.registered && cluster.value.epoch === 1;
  // Noted as each pass lists them, since a supplier's list may have changed by the time that one is remade.
  let supplierOf = new Map<Manifest, KeptObjects>();
  // One keeper for all spells as the leader: a new one would take a deleted object for one that was never made.
  let keeper: Task | undefined;
  // Each is looked for once in a spell as the leader, and again after it has been wanted.
  const gone = new Set<string>();
  const clearAway = async (unwanted: readonly string[]): Promise<void> => {
    for (const path of unwanted.filter((each) => !gone.has(each))) {
      await removeIfOurs(api, path).then(
        () => gone.add(path),
        (error: unknown) => log.warn(`cannot delete ${path}: ${messageOf(error)}`),
      );
    }
  };
  return (signal) => {
    gone.clear();
    const suppliers = context.parts.flatMap((part) => part.objects ?? []);
    keeper ??= keepObjects({
      api,
      id: 'add-ons',
      problems,
      on: [leaseRemade, ...suppliers.flatMap(({ on = [] }) => on)],
      isNewCluster,
      async manifests() {
        const hasMadeNothing = isNewCluster && supplierOf.size === 0;
        supplierOf = new Map(suppliers.flatMap((supplier) => supplier.list().map((each) => [each, supplier] as const)));
        const wanted = [...supplierOf.keys()];
        for (const manifest of wanted) {
          gone.delete(pathOf(manifest));
        }
        // Before the rest, and in the same pass, so that no apply that is under way makes one again.
        await clearAway(hasMadeNothing ? [] : suppliers.flatMap((each) => each.unwanted?.() ?? []).map(pathOf));
        return wanted;
      },
      onRemade: async (manifest) => supplierOf.get(manifest)?.onRemade?.(manifest),
    });
    return keeper(signal);
  };
}

interface Managed {
  readonly metadata: { readonly uid: string; readonly managedFields?: readonly { readonly manager: string }[] };
}

/** The field managers of those who bring whole objects, unlike an edit or a patch. */
const INSTALLERS = /^(helm|holdfast-manifests|kubectl(-create|-client-side-apply)?)$/;

/** A replacement may well take the same name. Only an object that holdfast alone has applied is deleted. */
async function removeIfOurs(api: Kubernetes, path: string): Promise<void> {
  const { uid, managedFields = [] } = (await api.find<Managed>(path))?.metadata ?? {};
  const managers = managedFields.map(({ manager }) => manager);
  const isOurs = managers.includes('holdfast') && !managers.some((each) => INSTALLERS.test(each));
  if (isOurs && (await api.remove(path, { preconditions: { uid } }))) {
    const message = `deleted ${path}, which the config no longer calls for`;
    await recordEvent({ component: 'objects', action: 'withdrawn', message, requestedBy: 'holdfast' });
  }
}
