import { readIfExists } from '../../base/files.ts';
import type { Config } from '../../model/config/schema.ts';
import { serialOf, standingOf, validityOf } from '../../runtime/pki/expiry.ts';
import { type AuthorityName, type LeafName, pkiFiles } from '../../runtime/pki/files.ts';
import { wantedLeaves } from '../../runtime/pki/leaves.ts';
import type { NodeState } from '../../runtime/state.ts';

export interface Survey {
  /** A sentence for each leaf that needs renewing. */
  readonly due: ReadonlyMap<LeafName, string>;
  /** Those of them that are missing, damaged or another's, with the end of that sentence. */
  readonly unusable: ReadonlyMap<LeafName, string>;
  /** Nothing is wrong yet, so the renewal can wait for its turn. */
  readonly routine: boolean;
  readonly fromTheFuture: boolean;
  readonly renewsAt: number;
  readonly serials: Partial<Record<LeafName, string>>;
}

/** Compares the leaves on disk with those that the node should have. */
export async function surveyLeaves(state: NodeState, config: Config): Promise<Survey> {
  const now = Date.now();
  const [due, unusable] = [new Map<LeafName, string>(), new Map<LeafName, string>()];
  const serials: Survey['serials'] = {};
  const found = { due, unusable, serials, routine: true, fromTheFuture: false, renewsAt: Infinity };
  const authorities: Partial<Record<AuthorityName, string>> = {};
  for (const [name, profile] of await wantedLeaves(state, config)) {
    authorities[profile.authority] ??= (await readIfExists(pkiFiles.authority(profile.authority))) ?? '';
    const pem = await readIfExists(pkiFiles.leaf(name));
    const standing = standingOf(pem, profile, authorities[profile.authority] ?? '', now);
    if (pem && standing.state !== 'unreadable') {
      serials[name] = serialOf(pem);
      found.renewsAt = Math.min(found.renewsAt, validityOf(pem).renewsAt);
    }
    if (standing.state === 'unreadable' || standing.state === 'foreign') {
      unusable.set(name, standing.reason);
    }
    if (standing.state !== 'good') {
      due.set(name, `${name} ${standing.reason}`);
      found.routine &&= standing.state === 'half-life';
      found.fromTheFuture ||= standing.state === 'from-the-future';
    }
  }
  return found;
}
