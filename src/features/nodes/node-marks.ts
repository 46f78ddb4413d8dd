// What operators and programs have put on a Node is copied beside the roster, where it outlasts the Node.
import * as z from 'zod';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { ConfigMap, Node, Taint } from '../../base/clients/kubernetes-types.ts';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { asStored, jsonIn } from '../../base/data.ts';
import type { Member } from '../../runtime/members.ts';
import { ROSTER_LABEL, SYSTEM_CONFIG_MAPS } from '../../runtime/roster.ts';

const texts = z.record(z.string(), z.string());
const taintSchema = z.object({
  key: z.string(),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
});
export const marksSchema = z.object({
  /** Of the Node that had them. */
  uid: z.string(),
  labels: texts,
  annotations: texts,
  taints: z.array(taintSchema),
  unschedulable: z.boolean().optional(),
  providerID: z.string().optional(),
  podRange: z.string().optional(),
  allocatable: texts.optional(),
});

export type Marks = z.output<typeof marksSchema>;

export interface SavedMarks {
  /** A successor of the same name inherits nothing. */
  readonly publicKey: string;
  readonly marks: Marks;
}

/** Kubernetes sets and lifts these by the state that a node is in. */
export const PASSING_TAINT: RegExp = /^node\.(cloudprovider\.)?kubernetes\.io\//;

export function marksOf({ metadata, spec, status }: Node): Marks {
  const { uid = '', labels = {}, annotations = {} } = metadata;
  const { unschedulable, providerID, podCIDR: podRange } = spec ?? {};
  const taints = (spec?.taints ?? [])
    .filter(({ key }) => !PASSING_TAINT.test(key))
    .map(({ key, value, effect }) => ({ key, value, effect }));
  return asStored({
    uid,
    labels,
    annotations,
    taints,
    unschedulable,
    providerID,
    podRange,
    allocatable: status?.allocatable,
  });
}

/** The merge patch that gives a Node which registered afresh what the one before it had. What it has itself stays. */
export function patchToInherit({ metadata, spec }: Node, before: Marks): object {
  const present = spec?.taints ?? [];
  const isNew = ({ key, effect }: Taint): boolean => !present.some((own) => own.key === key && own.effect === effect);
  return {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      labels: { ...before.labels, ...metadata.labels },
      annotations: { ...before.annotations, ...metadata.annotations },
    },
    spec: { taints: [...present, ...before.taints.filter(isNew)], unschedulable: before.unschedulable },
  };
}

export function marksPath(node: string): string {
  return `${SYSTEM_CONFIG_MAPS}/marks.${node}`;
}

export async function saveMarks(api: Kubernetes, { name, publicKey }: Member, marks: Marks): Promise<void> {
  const metadata = { name: `marks.${name}`, labels: { [ROSTER_LABEL]: 'marks' } };
  const data = { format: '1', publicKey, marks: JSON.stringify(marks) };
  await api.apply(marksPath(name), { apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
}

/** By the node's name. */
export function watchSavedMarks(api: Kubernetes): Mirror<ConfigMap, SavedMarks> {
  return new Mirror<ConfigMap, SavedMarks>(api, {
    path: SYSTEM_CONFIG_MAPS,
    labelSelector: `${ROSTER_LABEL}=marks`,
    // Only the leader writes these, so there is no news to miss.
    watchSeconds: 600,
    key: ({ metadata }) => metadata.name.replace(/^marks\./, ''),
    project({ data }) {
      // One that cannot be read is written again from the Node.
      const marks = marksSchema.safeParse(jsonIn(data?.marks ?? '')).data;
      return marks && { publicKey: data?.publicKey ?? '', marks };
    },
  });
}
