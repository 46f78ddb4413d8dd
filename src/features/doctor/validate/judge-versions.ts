import { compareVersions, workTogether } from '../../../runtime/store/versions.ts';
import { check, type Flaw, type Judgement, serversOf, unknown } from './judgement.ts';
import type { MemberObservation, Observation } from './observation.ts';

/** Kubernetes' skew policy, in minor versions. */
const MOST_BEHIND = { server: 1, worker: 3 };

const fix = 'Bring the cluster to one version with "holdfast upgrade".';

/** A node runs one version of Kubernetes, so a server's kubelet tells that of its API server. */
export function judgeVersions(observation: Observation): Judgement {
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
  const problems = nodes.flatMap(({ name: node, version, minor, isServer }): Flaw[] => {
    if (newest && newest.minor - minor > MOST_BEHIND[isServer ? 'server' : 'worker']) {
      return [{ node, message: `it runs ${version}, too far behind ${newest.version} on ${newest.name}`, fix }];
    }
    return oldest && !isServer && minor > oldest.minor
      ? [{ node, message: `its kubelet is ${version}, ahead of the API's ${oldest.version} on ${oldest.name}`, fix }]
      : [];
  });
  const summary = `Kubernetes ${[...new Set(nodes.map(({ version }) => version))].join(', ')}`;
  const others = [...tooFarBehind('holdfast', observation.members), ...tooFarBehind('etcd', serversOf(observation))];
  return check('versions', summary, [...problems, ...others]);
}

/** Both work only with the minor versions next to their own. */
function tooFarBehind(what: 'holdfast' | 'etcd', members: readonly MemberObservation[]): Flaw[] {
  const told = members.flatMap(({ member, report }) => {
    const version = report.value?.versions?.[what];
    return version ? [{ node: member.name, version }] : [];
  });
  const newest = told.toSorted((one, other) => compareVersions(one.version, other.version)).at(-1);
  return told.flatMap(({ node, version }) =>
    newest && !workTogether(version, newest.version)
      ? [{ node, message: `its ${what} is ${version}, too far behind ${newest.version} on ${newest.node}`, fix }]
      : [],
  );
}
