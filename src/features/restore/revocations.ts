// A backup knows nothing of the keys that were revoked after it. So every node keeps the servers' signed list of them,
// and a restore collects those lists.
import { readFile } from 'node:fs/promises';
import { readIfExists } from '../../base/files.ts';
import { paths } from '../../model/paths.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { AUTHORIZATION_FILE } from '../../runtime/programs/settings.ts';
import { type Stored, storedFile } from '../../runtime/stored.ts';
import { type Signed, signedSchema, signText, verifyText } from './signed.ts';

const PURPOSE = 'holdfast revocations 1\n';

export const revocationsFile: Stored<Signed> = storedFile(`${paths.state}/revocations.json`, signedSchema);

function groupsIn(text: string | undefined): string[] {
  return [...new Set(text?.match(/holdfast:key:[0-9a-f]+/g))];
}

/** The groups that this host's API server denies, or did when it last ran. */
export async function revokedHere(): Promise<string[]> {
  return groupsIn(await readIfExists(AUTHORIZATION_FILE));
}

export async function signOwnRevocations(): Promise<Signed> {
  return signRevocations(await revokedHere(), await readFile(pkiFiles.authorityKey('cluster'), 'utf8'));
}

export function signRevocations(groups: readonly string[], authorityKey: string): Signed {
  return signText(PURPOSE, groups.join('\n'), authorityKey);
}

/** The groups in a list; none unless the cluster's authority signed it. */
export function verifyRevocations(received: unknown, authority: string): string[] {
  return groupsIn(verifyText(PURPOSE, received, authority)?.text);
}
