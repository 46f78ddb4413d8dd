import { fullName } from '../../base/clients/kubernetes-types.ts';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { loop, runTasks, Watched } from '../../base/tasks.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { isAgreed } from '../../runtime/switches.ts';
import { whileTrue } from '../../runtime/when.ts';
import { type Claim, listVolumes } from './objects.ts';
import { ownClassOf } from './plan.ts';
import { keepClass, OFF, type Standing, type StorageClass, standingOf } from './storage-class.ts';

function unbound({ metadata, spec }: Claim): Claim | undefined {
  const { name, namespace, uid, annotations } = metadata;
  return spec.volumeName || metadata.deletionTimestamp
    ? undefined
    : { metadata: { name, namespace, uid, annotations }, spec };
}

/** Keeps the class and watches for claims. The provisioner starts with the first claim or volume that is holdfast's. */
export function lead(context: NodeContext, standing: Watched<Standing>, signal: AbortSignal): Promise<void> {
  const { api, config, agreed } = context;
  const classes = new Watched<readonly StorageClass[]>([]);
  const claims = new Mirror<Claim>(api, {
    path: '/api/v1/persistentvolumeclaims',
    key: fullName,
    project: unbound,
  });
  const isOff = (): boolean | undefined => isAgreed(context, 'storage.enabled: false');
  const isEnabled = (): boolean => isOff() === false;
  let isUsed: boolean | undefined;
  const keeping = loop(
    { name: 'keeping the storage class', interval: 15 * SECOND, on: [config, agreed, claims] },
    async (stop) => {
      if (isOff() === undefined) {
        return undefined;
      }
      const enabled = isEnabled();
      const found = await keepClass(api, enabled, stop);
      standing.set(enabled ? standingOf(found) : OFF);
      isUsed ??= (await listVolumes(api, undefined, stop)).length > 0;
      isUsed ||= [...claims.items.values()].some((claim) => ownClassOf(claim, found));
      classes.set(found);
      return enabled ? undefined : HOUR;
    },
  );
  const providing = whileTrue(
    [config, agreed, classes],
    () => isEnabled() && isUsed === true,
    async (stop) => (await import('./provisioner.ts')).provision(context, claims, classes, stop),
  );
  return runTasks(signal, [keeping, whileTrue([config, agreed], isEnabled, claims.run), providing]);
}
