import { createHash, createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { remembering } from '../remember.ts';

/** A new ECDSA P-256 key, in PEM. */
export function newKey(): string {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
}

/** The public half of a key or certificate, as base64 of its DER SubjectPublicKeyInfo. */
export function publicKeyOf(source: string | KeyObject): string {
  const key = typeof source === 'string' ? createPublicKey(source) : source;
  return key.export({ type: 'spki', format: 'der' }).toString('base64');
}

/** SHA-256 of a public key, in hex. For an authority this is the pin that kubeadm also uses. */
export function fingerprintOf(publicKey: string): string {
  return createHash('sha256').update(Buffer.from(publicKey, 'base64')).digest('hex');
}

/** The group that every API credential of a node carries, by which all of them can be refused at once. */
export function keyGroupOf(publicKey: string): string {
  return `holdfast:key:${fingerprintOf(publicKey).slice(0, 24)}`;
}

export function parsePublicKey(publicKey: string): KeyObject {
  return createPublicKey({ key: Buffer.from(publicKey, 'base64'), type: 'spki', format: 'der' });
}

export function isUsablePublicKey(publicKey: string): boolean {
  try {
    return parsePublicKey(publicKey).asymmetricKeyDetails?.namedCurve === 'prime256v1';
  } catch {
    return false;
  }
}

export function isPrivateKey(pem: string | undefined): pem is string {
  return pem !== undefined && keyIn(pem).isWhole;
}

const keyIn = remembering(4, (pem) => {
  try {
    return { isWhole: createPrivateKey(pem).type === 'private' };
  } catch {
    return { isWhole: false };
  }
});
