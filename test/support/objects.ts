// What tests read of objects, where the product's types leave a field out or optional.
import type { Node } from '../../src/base/clients/kubernetes-types.ts';

/** A Node whose kubelet has reported. */
export type ReportedNode = Required<Node> & {
  readonly metadata: { readonly labels: Readonly<Record<string, string>> };
  readonly status: Required<NonNullable<Node['status']>> &
    Readonly<Record<'capacity' | 'allocatable', { readonly memory: string; readonly pods: string }>>;
};
