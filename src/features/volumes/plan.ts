import { type Claim, classNameOf, type Volume } from './objects.ts';
import { PROVISIONER, type StorageClass } from './storage-class.ts';

/** The scheduler's word on where a claim's first pod goes. */
export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';

export interface View {
  /** Those that have no volume yet. */
  readonly claims: readonly Claim[];
  readonly classes: readonly StorageClass[];
  readonly volumes: readonly Volume[];
  /** By "namespace/claim", the node of a pod that named its own and so went past the scheduler. */
  readonly placed: ReadonlyMap<string, string>;
}

/** Jobs of one node run one after another. Those that need no node have "" for it. */
export type Job = { readonly key: string; readonly node: string } & (
  | { readonly do: 'refuse'; readonly claim: Claim; readonly why: string }
  | { readonly do: 'fit'; readonly claim: Claim; readonly volume: Volume }
  | { readonly do: 'make'; readonly claim: Claim; readonly storageClass: StorageClass }
  | { readonly do: 'release'; readonly volume: Volume }
  | { readonly do: 'survey'; readonly volumes: readonly Volume[] }
);

export function volumeNameFor({ metadata }: Claim): string {
  return `pvc-${metadata.uid}`;
}

export function ownClassOf(claim: Claim, classes: readonly StorageClass[]): StorageClass | undefined {
  const name = classNameOf(claim);
  return classes.find(({ metadata, provisioner }) => metadata.name === name && provisioner === PROVISIONER);
}

/** What the claim asks for that a new, empty folder on one node is not. */
export function whyRefused({ spec }: Claim, storageClass: StorageClass): string | undefined {
  const shared = spec.accessModes?.find((mode) => mode.endsWith('Many'));
  const reasons = [
    shared && `${shared} is not possible, since a volume is on one node; ask for ReadWriteOnce`,
    spec.volumeMode === 'Block' && 'volumeMode Block is not possible, since a volume is a folder',
    Object.keys(spec.selector ?? {}).length > 0 && 'a selector asks for an existing volume, and none is made for it',
    (spec.dataSource ?? spec.dataSourceRef) && 'a volume cannot be filled from a data source',
    spec.volumeAttributesClassName && 'a volume has no attributes class',
    storageClass.volumeBindingMode !== 'WaitForFirstConsumer' &&
      'the class must have volumeBindingMode: WaitForFirstConsumer',
    Object.keys(storageClass.parameters ?? {}).length > 0 && 'the class must have no parameters',
  ].filter((reason) => typeof reason === 'string' && reason !== '');
  return reasons.length > 0 ? `${storageClass.metadata.name} makes no volume: ${reasons.join('; ')}` : undefined;
}

function jobFor(claim: Claim, { classes, volumes, placed }: View): Job | undefined {
  const { namespace, name, uid, annotations } = claim.metadata;
  const storageClass = ownClassOf(claim, classes);
  const meant = volumes.filter((volume) => volume.claim?.name === name && volume.claim.namespace === namespace);
  if (!storageClass || meant.some((volume) => volume.claim?.uid === uid)) {
    return undefined;
  }
  const why = whyRefused(claim, storageClass);
  if (why) {
    return { do: 'refuse', key: `refuse ${uid}`, node: '', claim, why };
  }
  // Kubernetes would pass over a reserved volume that is too small, and the claim would get an empty one.
  const reserved = meant.find((volume) => volume.claim?.uid === undefined);
  if (reserved) {
    return { do: 'fit', key: `fit ${uid}`, node: '', claim, volume: reserved };
  }
  const node = annotations?.[SELECTED_NODE] || placed.get(`${namespace}/${name}`);
  return node ? { do: 'make', key: `make ${uid} ${node}`, node, claim, storageClass } : undefined;
}

/** All that is to be done, the most pressing first. */
export function plan(view: View): Job[] {
  const { claims, volumes } = view;
  const wanted = volumes.filter(({ phase, claim }) => phase === 'Bound' || (claim && !claim.uid));
  return [
    ...claims.flatMap((claim) => jobFor(claim, view) ?? []),
    ...volumes
      .filter(({ isUnwanted }) => isUnwanted)
      .map((volume): Job => ({ do: 'release', key: `release ${volume.uid}`, node: volume.node, volume })),
    ...[...new Set(wanted.map(({ node }) => node))].map(
      (node): Job => ({
        do: 'survey',
        key: `survey ${node}`,
        node,
        volumes: wanted.filter((each) => each.node === node),
      }),
    ),
  ];
}
