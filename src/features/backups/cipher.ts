import { createCipheriv, createDecipheriv, randomBytes, scrypt, timingSafeEqual } from 'node:crypto';
import { BadInput } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';
import type { Passphrase } from './passphrase.ts';

// An encrypted archive is: MAGIC, a salt, a check of the key, the archive under AES-256-GCM, and GCM's tag.
const MAGIC = Buffer.from('holdfast-encrypted-1\n');
const SALT_SIZE = 16;
const CHECK_SIZE = 16;
const TAG_SIZE = 16;
export const HEADER_SIZE: number = MAGIC.length + SALT_SIZE + CHECK_SIZE;
/** One of OWASP's settings for scrypt: the one that needs only 16 MiB, since servers can be small. */
const COST = { N: 2 ** 14, r: 8, p: 5, maxmem: 64 * MiB };

export function isEncrypted(head: Buffer): boolean {
  return head.subarray(0, MAGIC.length).equals(MAGIC);
}

/** Whether it is encrypted in some format other than this one. */
export function hasOtherFormat(head: Buffer): boolean {
  return !isEncrypted(head) && /^holdfast-encrypted-\d+\n/.test(head.toString('latin1'));
}

/** Each salt gives its own key, so the nonce can come from the same derivation. */
async function derive(passphrase: Buffer, salt: Buffer): Promise<{ key: Buffer; nonce: Buffer; check: Buffer }> {
  const bytes = await new Promise<Buffer>((resolve, reject) => {
    scrypt(passphrase, salt, 44 + CHECK_SIZE, COST, (error, key) => (error ? reject(error) : resolve(key)));
  });
  return { key: bytes.subarray(0, 32), nonce: bytes.subarray(32, 44), check: bytes.subarray(44) };
}

export async function* encrypt(chunks: AsyncIterable<Buffer>, [passphrase]: Passphrase): AsyncIterable<Buffer> {
  const salt = randomBytes(SALT_SIZE);
  const { key, nonce, check } = await derive(passphrase, salt);
  const cipher = createCipheriv('aes-256-gcm', key, nonce);
  yield Buffer.concat([MAGIC, salt, check]);
  for await (const chunk of chunks) {
    yield cipher.update(chunk);
  }
  yield Buffer.concat([cipher.final(), cipher.getAuthTag()]);
}

async function unlock(header: Buffer, passphrase: Passphrase): Promise<{ key: Buffer; nonce: Buffer }> {
  for (const reading of passphrase) {
    const derived = await derive(reading, header.subarray(MAGIC.length, MAGIC.length + SALT_SIZE));
    if (timingSafeEqual(derived.check, header.subarray(-CHECK_SIZE))) {
      return derived;
    }
  }
  throw new BadInput('the passphrase is wrong');
}

/** `chunks` is what follows the header. Nothing that it yields can be trusted until it has ended without an error. */
export async function* decrypt(
  header: Buffer,
  chunks: AsyncIterable<Buffer>,
  passphrase: Passphrase,
): AsyncIterable<Buffer> {
  if (header.length < HEADER_SIZE) {
    throw new Error('it is cut short');
  }
  const { key, nonce } = await unlock(header, passphrase);
  const decipher = createDecipheriv('aes-256-gcm', key, nonce, { authTagLength: TAG_SIZE });
  let tail: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const joined = Buffer.concat([tail, chunk]);
    tail = joined.subarray(-TAG_SIZE);
    yield decipher.update(joined.subarray(0, -TAG_SIZE));
  }
  yield decipher.setAuthTag(tail).final();
}
