import { ports } from '../../model/ports.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { balancerFile } from './settings.ts';

/** Tells this node's balancer which servers there are. */
export function writeBalancerList(servers: readonly { name: string; address: string }[]): Promise<void> {
  return balancerFile().write({
    servers: servers.map(({ name, address }) => ({ name, address, port: ports.api })),
    caFile: pkiFiles.authority('cluster'),
    certificateFile: pkiFiles.leaf('daemon'),
    keyFile: pkiFiles.leaf('daemon'),
    port: ports.balancer,
    statusPort: ports.balancerStatus,
  });
}
