// The two outer layers that packets and streams share: the label and the encryption.
import { type CipherGCMTypes, createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { BadInput } from '../../../base/errors.ts';
import { Malformed } from './malformed.ts';
import type { Reader } from './msgpack.ts';

export interface Envelope {
  /** Empty for none. */
  readonly label: string;
  /** The first key seals, and any may open. With none, traffic is plain. */
  readonly keys: readonly Buffer[];
}

const LABEL_TYPE = 244;
const NONCE_SIZE = 12;
const TAG_SIZE = 16;
export const SEAL_OVERHEAD: number = 1 + NONCE_SIZE + TAG_SIZE;

export function parseKey(base64: string): Buffer {
  const text = base64.trim();
  const key = Buffer.from(text, 'base64');
  if (!/^[\w+/-]+={0,2}$/.test(text) || ![16, 24, 32].includes(key.length)) {
    throw new BadInput('the key is not 16, 24 or 32 bytes in base64', {
      fix: 'Make one with "head -c 32 /dev/urandom | base64".',
    });
  }
  return key;
}

export function labelHeader(label: string): Buffer {
  const bytes = Buffer.from(label);
  return bytes.length === 0 ? bytes : Buffer.concat([Buffer.of(LABEL_TYPE, bytes.length), bytes]);
}

/** Moves past the label. Having none counts as a label too. */
export function expectLabel(reader: Reader, label: string): void {
  const labelled = reader.unsigned(1) === LABEL_TYPE;
  if (!labelled) {
    reader.offset--;
  }
  if ((labelled ? reader.take(reader.unsigned(1)).toString() : '') !== label) {
    throw new Malformed('the label is that of another cluster', 'wrongLabel');
  }
}

function cipherFor(key: Buffer): CipherGCMTypes {
  return `aes-${key.length * 8}-gcm` as CipherGCMTypes;
}

export function seal(key: Buffer, plain: Buffer, authenticated: Buffer): Buffer {
  const nonce = randomBytes(NONCE_SIZE);
  const cipher = createCipheriv(cipherFor(key), key, nonce).setAAD(authenticated);
  return Buffer.concat([Buffer.of(1), nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

export function unseal(keys: readonly Buffer[], sealed: Buffer, authenticated: Buffer): Buffer {
  const version = sealed[0];
  if (sealed.length < SEAL_OVERHEAD || (version !== 0 && version !== 1)) {
    throw new Malformed('the message is not encrypted', 'wrongKey');
  }
  for (const key of keys) {
    const plain = tryKey(key, sealed, authenticated);
    if (plain) {
      return version === 0 ? removePadding(plain) : plain;
    }
  }
  throw new Malformed('the message is encrypted with another key', 'wrongKey');
}

function tryKey(key: Buffer, sealed: Buffer, authenticated: Buffer): Buffer | undefined {
  const decipher = createDecipheriv(cipherFor(key), key, sealed.subarray(1, 1 + NONCE_SIZE));
  decipher.setAAD(authenticated).setAuthTag(sealed.subarray(-TAG_SIZE));
  const plain = decipher.update(sealed.subarray(1 + NONCE_SIZE, -TAG_SIZE));
  try {
    decipher.final();
    return plain;
  } catch {
    return undefined;
  }
}

function removePadding(padded: Buffer): Buffer {
  const count = padded.at(-1) ?? 0;
  if (count < 1 || count > Math.min(16, padded.length)) {
    throw new Malformed('the padding is wrong');
  }
  return padded.subarray(0, -count);
}
