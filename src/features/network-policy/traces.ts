import type { Traces } from '../../runtime/feature.ts';
import { isLatched, LATCH_UNIT } from './latch.ts';
import { presentTables, removeTables } from './tables.ts';

export function traces(): Traces {
  return {
    name: 'network-policy',
    title: 'Remove the rules of network policies',
    list: async () => [
      ...((await isLatched()) ? [LATCH_UNIT] : []),
      ...(await presentTables()).map((table) => `nftables table ${table}`),
    ],
    remove: removeTables,
  };
}
