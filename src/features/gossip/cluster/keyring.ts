// A rotation takes three steps, and every reachable node takes each before any takes the next:
//   [old] -> [old, new] -> [new, old] -> [new]
// The version counts steps, so the saved ring also says how far an interrupted rotation came.
import type { ClusterRecord, Role } from '../../../runtime/state.ts';

export interface Keyring {
  readonly version: number;
  /** In base64. The first encrypts; all decrypt. */
  readonly keys: readonly string[];
}

const STEPS = 3;
/** An epoch can be a Unix time, and the product must stay an exact number. */
const VERSIONS_PER_EPOCH = STEPS * 10_000;

/** A server counts from its epoch, so that the ring in a restored backup outranks those made after the backup. */
export function keyringOf({ gossipKeys: keys, gossipVersion = 0, epoch }: ClusterRecord, role: Role): Keyring {
  const raised = epoch * VERSIONS_PER_EPOCH + (gossipVersion % VERSIONS_PER_EPOCH);
  return { keys, version: role === 'server' ? Math.max(gossipVersion, raised) : gossipVersion };
}

export function isSettled({ version }: Keyring): boolean {
  return version % STEPS === 0;
}

/** Only the first step needs a new key. The others give the same ring on whichever server takes them. */
export function nextStep({ version, keys }: Keyring, newKey: () => string): Keyring {
  const primary = keys.slice(0, 1);
  switch (version % STEPS) {
    case 0:
      return { version: version + 1, keys: [...primary, newKey()] };
    case 1:
      return { version: version + 1, keys: keys.toReversed() };
    default:
      return { version: version + 1, keys: primary };
  }
}

/** Two servers may begin a rotation at once. Comparing the keys makes every node choose the same one. */
export function supersedes(offered: Keyring, held: Keyring): boolean {
  return offered.version === held.version ? offered.keys.join() > held.keys.join() : offered.version > held.version;
}
