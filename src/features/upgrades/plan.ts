import { Failure } from '../../base/errors.ts';
import { someOf } from '../../base/text.ts';
import type { Role } from '../../runtime/state.ts';
import { compareVersions, isFullVersion, matchesVersion, workTogether } from '../../runtime/store/versions.ts';

/** By component, with "holdfast" for holdfast's own release. */
export type RunningVersions = Readonly<Record<string, string>>;

export interface NodeVersions {
  readonly name: string;
  readonly role: Role;
  /** Only what the node runs. */
  readonly versions: RunningVersions;
}

export interface Change {
  readonly node: string;
  readonly role: Role;
  readonly component: string;
  readonly from: string;
  readonly to: string;
}

/**
 * By etcd's minor version: the oldest release from which its upgrade guides allow the step to the next.
 * Older 3.5 releases, for one, can leave behind members that were removed, and 3.6 takes them back.
 */
const LAST_ETCD_STOPS: Readonly<Record<number, string>> = { 5: '3.5.32', 6: '3.6.11' };

/** What changes on each node, servers first. Throws, with every reason, if the versions may not run side by side. */
export function planUpgrade(nodes: readonly NodeVersions[], target: RunningVersions): Change[] {
  const ordered = nodes.toSorted((one, other) => one.role.localeCompare(other.role));
  const changes = ordered.flatMap(({ name, role, versions }) =>
    Object.entries(target).flatMap(([component, to]) => {
      const from = versions[component];
      return from === undefined || matchesVersion(from, to) ? [] : [{ node: name, role, component, from, to }];
    }),
  );
  const refusals = new Map<string, string[]>();
  for (const change of changes) {
    const reason = whyNot(change);
    if (reason !== undefined) {
      const line = `${change.component} ${change.from} to ${change.to}: ${reason}`;
      refusals.set(line, [...(refusals.get(line) ?? []), change.node]);
    }
  }
  if (refusals.size > 0) {
    const lines = [...refusals].map(([line, names]) => `  ${line} (on ${someOf(names, 5)})`);
    throw new Failure(`this upgrade is not supported:\n${lines.join('\n')}`, { fix: 'Nothing was changed.' });
  }
  return changes;
}

/** Why one node may not go to these versions, if it may not. `served` is the version of the API that a worker uses. */
export function whyNotSupported(
  role: Role,
  versions: RunningVersions,
  target: RunningVersions,
  served?: string,
): string | undefined {
  const minorOf = (version: string): number => Number(version.split('.')[1]);
  for (const [component, to] of Object.entries(target)) {
    const from = versions[component];
    const isAhead = component === 'kubernetes' && served !== undefined && minorOf(to) > minorOf(served);
    const reason = isAhead
      ? `a kubelet may not be newer than the API server, which is at ${served}`
      : from && whyNot({ role, component, from, to });
    if (reason) {
      return `${component} ${from} to ${to}: ${reason}`;
    }
  }
  return undefined;
}

function whyNot({ role, component, from, to }: Omit<Change, 'node'>): string | undefined {
  const [fromMajor = 0, fromMinor = 0] = from.split('.').map(Number);
  const [toMajor = 0, toMinor = 0] = to.split('.').map(Number);
  const steps = toMinor - fromMinor;
  const oneAtATime = `minor versions cannot be skipped; go to ${fromMajor}.${fromMinor + 1} first`;
  if (component === 'holdfast') {
    return workTogether(from, to) ? undefined : 'only adjacent minor releases work together';
  }
  if (component !== 'kubernetes' && component !== 'etcd') {
    return undefined;
  }
  if (toMajor !== fromMajor) {
    return 'holdfast knows no way across major versions';
  }
  if (role === 'worker') {
    return steps > 3 ? 'a kubelet may be at most three minor versions behind the API server' : undefined;
  }
  if (steps < 0) {
    return 'a server cannot go back a minor version; restore the backup taken before the upgrade';
  }
  if (steps > 1) {
    return oneAtATime;
  }
  const lastStop = component === 'etcd' && steps === 1 ? LAST_ETCD_STOPS[fromMinor] : undefined;
  if (lastStop && isFullVersion(from) && compareVersions(from, lastStop) < 0) {
    return `go to ${lastStop} or a later ${fromMajor}.${fromMinor} first`;
  }
  return undefined;
}
