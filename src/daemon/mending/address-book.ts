import { Kubernetes } from '../../clients/kubernetes.ts';
import type { Member } from '../../config/members.ts';
import { hostPort } from '../../config/names.ts';
import type { NodeRecord } from '../../config/state.ts';
import { listRoster } from '../../controlplane/roster.ts';
import { Failure } from '../../host/errors.ts';
import { ports } from '../../host/ports.ts';
import { balancerFile } from '../../network/balancer/settings.ts';
import { readCredentials } from '../../pki/files.ts';

/** The roster, for a node that has no address book. The balancer may not be running, so each server is asked itself. */
export async function fetchRoster({ name, seeds, address }: NodeRecord): Promise<Member[] | undefined> {
  const balanced = await balancerFile()
    .read()
    .catch(() => undefined);
  const addresses = balanced?.servers.map((server) => server.address) ?? [...seeds, address];
  const credentials = async () => ({ ...(await readCredentials('daemon')), servername: 'kubernetes' });
  const ask = async (host: string): Promise<Member[]> => {
    const roster = await listRoster(new Kubernetes({ server: `https://${hostPort(host, ports.api)}`, credentials }));
    if (!roster.some((member) => member.name === name)) {
      throw new Failure(`the roster lacks ${name}`);
    }
    return roster;
  };
  return Promise.any(addresses.map(ask)).catch(() => undefined);
}
