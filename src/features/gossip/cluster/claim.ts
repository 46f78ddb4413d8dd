// A member's metadata: its role and the generation of its address, signed by its node key together with the cluster,
// the name and the address. Every worker has the gossip key, so only this signature makes an address count.
import { createPublicKey, sign, verify } from 'node:crypto';
import type { Role } from '../../../runtime/state.ts';
import { canonicalHost } from '../wire/endpoint.ts';
import type { Alive } from '../wire/messages.ts';

export interface Claim {
  readonly name: string;
  readonly address: string;
  readonly role: Role;
  readonly generation: number;
}

const FORMAT = 1;
/** The format, the role, and six bytes of generation. */
const HEADER_SIZE = 8;
const SIGNATURE_SIZE = 64;

function signedBytes(clusterId: string, name: string, address: string, header: Uint8Array): Buffer {
  const context = JSON.stringify(['holdfast gossip claim', clusterId, name, canonicalHost(address)]);
  return Buffer.concat([Buffer.from(context), header]);
}

export function signClaim(clusterId: string, { name, address, role, generation }: Claim, nodeKey: string): Uint8Array {
  const header = Buffer.alloc(HEADER_SIZE);
  header.set([FORMAT, role === 'server' ? 1 : 0]);
  header.writeUIntBE(generation, 2, 6);
  const signature = sign('sha256', signedBytes(clusterId, name, address, header), {
    key: nodeKey,
    dsaEncoding: 'ieee-p1363',
  });
  return new Uint8Array(Buffer.concat([header, signature]));
}

/** What a member says, checked for nothing but its form. Later releases may add bytes after the signature. */
export function readClaim({ name, endpoint, meta }: Alive): Claim | undefined {
  if (meta[0] !== FORMAT || meta.length < HEADER_SIZE + SIGNATURE_SIZE) {
    return undefined;
  }
  const generation = meta.subarray(2, HEADER_SIZE).reduce((total, byte) => total * 256 + byte, 0);
  return { name, address: endpoint.host, role: meta[1] === 1 ? 'server' : 'worker', generation };
}

/** Checking costs far more than the rest of a member's upkeep, and the same entry is asked about many times. */
const verified = new WeakMap<Alive, string>();

export function isSignedBy(clusterId: string, member: Alive, publicKey: string): boolean {
  if (verified.get(member) === publicKey) {
    return true;
  }
  const { name, endpoint, meta } = member;
  const key = createPublicKey({ key: Buffer.from(publicKey, 'base64'), type: 'spki', format: 'der' });
  const signature = meta.subarray(HEADER_SIZE, HEADER_SIZE + SIGNATURE_SIZE);
  const bytes = signedBytes(clusterId, name, endpoint.host, meta.subarray(0, HEADER_SIZE));
  const valid =
    signature.length === SIGNATURE_SIZE && verify('sha256', bytes, { key, dsaEncoding: 'ieee-p1363' }, signature);
  if (valid) {
    verified.set(member, publicKey);
  }
  return valid;
}
