import { isRecord, jsonIn } from '../../base/data.ts';
import { Failure } from '../../base/errors.ts';
import { readIfExists, writeDurably } from '../../base/files.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { AUTHORIZATION_FILE, ENCRYPTION_FILE } from '../../runtime/programs/settings.ts';
import { readDeniedGroups, writeAuthorization } from '../../runtime/revocation.ts';
import { encryptionConfig } from './programs/kube-apiserver.ts';

/** 32 bytes in base64. */
export function isEncryptionKey(text: string): boolean {
  return /^[A-Za-z0-9+/]{43}=$/.test(text);
}

/** The key that the API server is given. */
export async function readKeyInUse(): Promise<string | undefined> {
  const key = /"secret": "([^"]*)"/.exec((await readIfExists(ENCRYPTION_FILE)) ?? '')?.[1];
  return key !== undefined && isEncryptionKey(key) ? key : undefined;
}

export async function writeEncryption(key: string): Promise<void> {
  await writeDurably(ENCRYPTION_FILE, encryptionConfig(key));
}

/** Writes the two files that the API server needs beyond its own. The key in use and the revoked keys stay in them. */
export async function provideApiFiles(): Promise<void> {
  const key = (await readKeyInUse()) ?? (await readIfExists(pkiFiles.encryptionKey)) ?? '';
  if (!isEncryptionKey(key)) {
    throw new Failure(`${pkiFiles.encryptionKey} holds no key`);
  }
  await writeEncryption(key);
  const authorization = jsonIn((await readIfExists(AUTHORIZATION_FILE)) ?? '');
  if (!isRecord(authorization) || !Array.isArray(authorization.authorizers)) {
    await writeAuthorization(await readDeniedGroups());
  }
}
