// A backup knows nothing of the keys that were revoked after it. So every node keeps the servers' signed list of them,
// and a restore collects those lists.
import { paths } from '../../model/paths.ts';
import { readDeniedGroups } from '../../runtime/revocation.ts';
import { type Stored, storedFile } from '../../runtime/stored.ts';
import { isSigned, readAuthorityKey, type Signed, signedSchema, signText } from './signed.ts';

const PURPOSE = 'holdfast revocations 1\n';

export const revocationsFile: Stored<Signed> = storedFile(`${paths.state}/revocations.json`, signedSchema);

export async function signOwnRevocations(): Promise<Signed> {
  return signRevocations(await readDeniedGroups(), await readAuthorityKey());
}

export function signRevocations(groups: readonly string[], authorityKey: string): Signed {
  return signText(PURPOSE, groups.join('\n'), authorityKey);
}

/** The groups in a list; none unless the cluster's authority signed it. */
export function verifyRevocations(signed: Signed | undefined, authority: string): string[] {
  return (signed && isSigned(PURPOSE, signed, authority) && signed.text.match(/holdfast:key:[0-9a-f]+/g)) || [];
}
