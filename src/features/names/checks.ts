import { Resolver } from 'node:dns/promises';
import { hostname } from 'node:os';
import { codeOf } from '../../base/errors.ts';
import { readIfExists } from '../../base/files.ts';
import { type DoctorCheck, type Observation, ruledOut, seen } from '../../runtime/checks/doctor.ts';
import { parseNameServers } from '../../runtime/resolvers.ts';

/** Any answer will do, "no such name" included. */
async function answers(server: string): Promise<boolean> {
  const resolver = new Resolver({ timeout: 1000, tries: 1 });
  resolver.setServers([server]);
  return resolver.resolve4(hostname()).then(
    () => true,
    (error: unknown) => !['ETIMEOUT', 'ECONNREFUSED'].includes(codeOf(error) ?? ''),
  );
}

const names: DoctorCheck = {
  name: 'DNS',
  async run({ kubelet, distribution }) {
    if (!kubelet?.resolvConf) {
      return [];
    }
    const file = kubelet.resolvConf;
    const text = await readIfExists(file);
    if (text === undefined) {
      return [seen('resolv-conf-missing', file, 'does not exist')];
    }
    const servers = parseNameServers(text);
    const loopback = servers.find((server) => server.startsWith('127.') || server === '::1');
    const observations: Observation[] = [ruledOut('resolv-conf-missing')];
    // k3s and RKE2 hand pods a file of their own when the host's would loop.
    if (loopback && distribution !== 'k3s' && distribution !== 'rke2') {
      observations.push(seen('coredns-loop', file, `pods inherit the loopback resolver ${loopback}`, 'warning'));
    }
    if (servers.length > 3) {
      observations.push(seen('nameserver-limit-noise', file, `lists ${servers.length} resolvers`));
    }
    const used = servers.slice(0, 3);
    if (used.length > 0 && !(await Promise.all(used.map(answers))).includes(true)) {
      observations.push(seen('dns-lookup-failing', file, `no answer from ${used.join(', ')}`));
    }
    return observations;
  },
};

export const doctor: readonly DoctorCheck[] = [names];
