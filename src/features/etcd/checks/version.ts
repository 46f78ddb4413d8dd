import { Failure } from '../../../base/errors.ts';
import {
  defineCheck,
  failure,
  type Obstacle,
  type PreflightCheck,
  type Subject,
} from '../../../runtime/checks/preflight.ts';
import { SAFE_ETCD } from '../../../runtime/store/catalogue.ts';
import { compareVersions, isFullVersion } from '../../../runtime/store/versions.ts';

/** A minor version stands for its newest release. */
export function judgeEtcdVersion(version: string): Obstacle[] {
  if (compareVersions(isFullVersion(version) ? version : `${version}.9999`, SAFE_ETCD) >= 0) {
    return [];
  }
  return [
    failure(
      `etcd ${version} can lose acknowledged writes, or restore with a falling revision`,
      `Set components.versions.etcd to ${SAFE_ETCD} or later.`,
    ),
  ];
}

/** For a source that says which etcd it has only by fetching it. */
export function requireSafeEtcd(version: string, waived: ReadonlySet<string>): void {
  const [problem] = judgeEtcdVersion(version);
  if (problem && !waived.has(etcdVersionCheck.name)) {
    throw new Failure(problem.message, {
      fix: `${problem.fix} To go on regardless, pass --ignore ${etcdVersionCheck.name}`,
    });
  }
}

async function gatherEtcdVersion({ role, server, cluster, config }: Subject): Promise<string | undefined> {
  // A cluster that has an id exists already, and a join or a restore must take the etcd that it has.
  if (role !== 'server' || server || 'id' in cluster) {
    return undefined;
  }
  const { foreseeVersion } = await import('../../components/store.ts');
  return foreseeVersion(config.components, 'etcd');
}

/** Keeps a new cluster off the releases of etcd that are known to lose data. */
export const etcdVersionCheck: PreflightCheck = defineCheck('etcd-version', gatherEtcdVersion, judgeEtcdVersion);
