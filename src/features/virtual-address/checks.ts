import { knock } from '../../base/sockets.ts';
import { ports } from '../../model/ports.ts';
import { failure, type PreflightCheck, warning } from '../../runtime/checks/preflight.ts';
import { CHOOSE_ANOTHER, siteOf, whyUnusable } from './usable.ts';

export const preflight: readonly PreflightCheck[] = [
  {
    name: 'virtual-address',
    async run({ role, config, cluster, server, resuming, restoring }) {
      const address = config.api.virtualAddress;
      if (role !== 'server' || address === undefined) {
        return undefined;
      }
      const flaw = whyUnusable(address, await siteOf(address, cluster, []));
      if (flaw) {
        return [(restoring ? warning : failure)(flaw, CHOOSE_ANOTHER)];
      }
      const isFirst = !server && !resuming && !restoring;
      // Only a warning, since a preflight without a token may be for a join to the cluster that answers.
      return isFirst && (await knock(address, ports.api, 300)) !== 'blocked'
        ? [warning(`a host already answers at api.virtualAddress ${address}, and will keep it`, CHOOSE_ANOTHER)]
        : [];
    },
  },
];
