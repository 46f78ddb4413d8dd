import { type Check, check, type Problem, serversOf, unknown } from './check.ts';
import type { Observation } from './observation.ts';

/** Kubernetes' skew policy, in minor versions. */
const MOST_BEHIND = { server: 1, worker: 3 };

/** A node runs one version of Kubernetes, so a server's kubelet tells that of its API server. */
export function judgeVersions(observation: Observation): Check {
  if (observation.nodes.value === undefined) {
    return unknown('versions', 'the API does not answer');
  }
  const serverNames = serversOf(observation).map(({ member }) => member.name);
  const nodes = observation.nodes.value.flatMap(({ metadata: { name }, status }) => {
    const [version, minor] = /^v1\.(\d+)\.\d+/.exec(status?.nodeInfo?.kubeletVersion ?? '') ?? [];
    return version ? [{ name, version, minor: Number(minor), isServer: serverNames.includes(name) }] : [];
  });
  const servers = nodes.filter(({ isServer }) => isServer).sort((one, other) => one.minor - other.minor);
  const [oldest, newest] = [servers[0], servers.at(-1)];
  const fix = 'Bring the cluster to one version with "holdfast upgrade".';
  const problems = nodes.flatMap(({ name: node, version, minor, isServer }): Problem[] => {
    if (newest && newest.minor - minor > MOST_BEHIND[isServer ? 'server' : 'worker']) {
      return [{ node, message: `it runs ${version}, too far behind ${newest.version} on ${newest.name}`, fix }];
    }
    return oldest && !isServer && minor > oldest.minor
      ? [{ node, message: `its kubelet is ${version}, ahead of the API's ${oldest.version} on ${oldest.name}`, fix }]
      : [];
  });
  return check('versions', `Kubernetes ${[...new Set(nodes.map(({ version }) => version))].join(', ')}`, problems);
}
