import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { Failure } from '../../base/errors.ts';
import type { Entry } from './inventory.ts';
import { type Claim, claimPath, fitting, newVolume, type PersistentVolume, VOLUMES } from './objects.ts';
import { CLASS_NAME } from './storage-class.ts';

/** "bound": the claim has the data. Otherwise the next claim of that name gets it, and "taken" says that one exists. */
export type Recovery = 'bound' | 'reserved' | 'taken';

/** Makes kept or set-aside data a volume again, for a claim. `bringBack` puts the data in its place, and gives that. */
export async function recoverVolume(
  api: Kubernetes,
  entry: Entry,
  wanted: { readonly namespace: string; readonly name: string },
  bringBack: () => Promise<string>,
): Promise<Recovery> {
  const { name, node } = entry;
  const [volume, claim] = await Promise.all([
    api.find<PersistentVolume>(`${VOLUMES}/${name}`),
    api.find<Claim>(claimPath(wanted)),
  ]);
  if (volume?.status?.phase === 'Bound' && volume.spec.claimRef?.uid !== claim?.metadata.uid) {
    const { namespace, name: holder } = volume.spec.claimRef ?? {};
    throw new Failure(`${name} is in use by the claim ${namespace}/${holder}`);
  }
  const isFree = claim && !claim.metadata.deletionTimestamp && (claim.spec.volumeName ?? name) === name;
  // The leading server fits these to the claim when it comes.
  const spec = {
    storageClassName: CLASS_NAME,
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '1' } },
  };
  const target: Claim = isFree ? claim : { metadata: wanted, spec };
  if (volume) {
    // First, so that a leader that is about to set the data aside sees that it is wanted.
    const claimRef = { ...wanted, uid: target.metadata.uid ?? null, resourceVersion: null };
    const metadata = { resourceVersion: volume.metadata.resourceVersion };
    await api.patch(`${VOLUMES}/${name}`, { metadata, spec: { ...(isFree && fitting(claim)), claimRef } });
  }
  const path = await bringBack();
  if (!volume) {
    // Only data that was set aside is known to have had the policy Delete.
    const reclaimPolicy = entry.state === 'set-aside' ? 'Delete' : 'Retain';
    await api.create(VOLUMES, newVolume({ name, node, path }, target, { reclaimPolicy }));
  }
  return isFree ? 'bound' : claim ? 'taken' : 'reserved';
}
