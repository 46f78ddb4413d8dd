import { createHash } from 'node:crypto';
import * as z from 'zod';
import { BadInput } from '../../base/errors.ts';
import { hostOrAddress } from '../../model/config/values.ts';
import type { Role } from '../../runtime/state.ts';

export interface Token {
  readonly role: Role;
  /** Six hex digits that name the token. They are no secret. */
  readonly id: string;
  /** 32 hex digits. */
  readonly secret: string;
  /** SHA-256 of the cluster authority's public key, in hex. */
  readonly pin: string;
  /** The servers when the token was made, and api.virtualAddress. */
  readonly addresses: readonly string[];
}

const PREFIX = 'hf1';
const LONGEST = 4096;
// The payload is: role (1 byte), id (3), secret (16), pin (32), then the addresses as text with commas between.
const OFFSETS = { id: 1, secret: 4, pin: 20, addresses: 52 };

export function formatToken(token: Token): string {
  const fixed = `${token.role === 'server' ? '01' : '00'}${token.id}${token.secret}${token.pin}`;
  const bytes = Buffer.concat([Buffer.from(fixed, 'hex'), Buffer.from(token.addresses.join(','))]);
  const payload = bytes.toString('base64url');
  return `${PREFIX}.${payload}.${checksumOf(payload)}`;
}

/** Takes a token as it is pasted: wrapped over lines, in quotes, or with the command before it. */
export function parseToken(text: string): Token {
  const fix = 'Copy it again, whole, or make a new one with "holdfast token create" on a server.';
  if (text.length > LONGEST) {
    throw new BadInput(`this is not a join token: it is longer than the limit of ${LONGEST} characters`, { fix });
  }
  const pasted = text.replace(/^\s*#.*$/gm, '').replace(/^\s*(sudo\s+)?holdfast\s+join\s/, '');
  const [prefix = '', payload = '', checksum, ...more] = pasted.replace(/[\s"'\\\u200b]/g, '').split('.');
  if (/^hf\d+$/.test(prefix) && prefix !== PREFIX) {
    throw new BadInput('this token was made by a later holdfast', { fix: 'Install the release that the servers run.' });
  }
  if (prefix !== PREFIX) {
    throw new BadInput(`this is not a holdfast join token: those begin with "${PREFIX}."`, { fix });
  }
  if (checksum === undefined || checksum.length < 8) {
    throw new BadInput('the token is cut off', { fix });
  }
  const bytes = Buffer.from(payload, 'base64url');
  const addresses = z.array(hostOrAddress).safeParse(bytes.subarray(OFFSETS.addresses).toString().split(',')).data;
  if (checksum !== checksumOf(payload) || more.length > 0) {
    throw new BadInput('the token is damaged: its checksum does not match', { fix });
  }
  if (!addresses) {
    throw new BadInput('the token is damaged: it names no server that could be asked', { fix });
  }
  return {
    role: bytes[0] === 1 ? 'server' : 'worker',
    id: bytes.toString('hex', OFFSETS.id, OFFSETS.secret),
    secret: bytes.toString('hex', OFFSETS.secret, OFFSETS.pin),
    pin: bytes.toString('hex', OFFSETS.pin, OFFSETS.addresses),
    addresses,
  };
}

function checksumOf(payload: string): string {
  return createHash('sha256').update(payload).digest('hex').slice(0, 8);
}
