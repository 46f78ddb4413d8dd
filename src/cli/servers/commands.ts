import type { CommandEntry } from '../entry.ts';

export const commands: readonly CommandEntry[] = [
  { name: 'validate', summary: 'judge the health of the whole cluster', load: () => import('./validate.ts') },
  { name: 'node', summary: 'remove a node from the cluster', load: () => import('./node.ts') },
  { name: 'etcd', summary: "replace this server's etcd data with the others'", load: () => import('./etcd.ts') },
];
