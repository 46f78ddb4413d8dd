import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import * as z from 'zod';
import { hasStatus, type Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Secret } from '../../base/clients/kubernetes-types.ts';
import { jsonIn } from '../../base/data.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { retry } from '../../base/retry.ts';
import { DAY, HOUR, SECOND } from '../../base/time.ts';
import { fingerprintOf, publicKeyOf } from '../../base/x509/keys.ts';
import { virtualAddressOf } from '../../model/config/virtual-address.ts';
import { SYSTEM_NAMESPACE } from '../../model/names.ts';
import { configInForce } from '../../runtime/config/in-force.ts';
import { MemberBook } from '../../runtime/members.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { refuseDuringRotation, rotationUnderWay } from '../../runtime/pki/rotation.ts';
import { listRoster } from '../../runtime/roster.ts';
import { Refusal } from '../../runtime/routes/call.ts';
import { clusterFile, type Role, roleSchema } from '../../runtime/state.ts';
import { formatToken } from './token.ts';

const SECRETS = `/api/v1/namespaces/${SYSTEM_NAMESPACE}/secrets`;
const TYPE = 'holdfast.dev/join-token';
/** A dead token's record stays this long, so that its user is told why it no longer works. */
const KEPT_AFTER_EXPIRY = 7 * DAY;

const FIX = 'Make a new one with "holdfast token create" on a server.';

const recordSchema = z.object({
  format: z.literal(1),
  id: z.string(),
  role: roleSchema,
  secretHash: z.hex().length(64),
  createdBy: z.string(),
  description: z.string().optional(),
  expires: z.iso.datetime(),
  revoked: z.boolean(),
  /** The node, as it was when the token was made, whose place a join may take. */
  replaces: z.object({ name: z.string(), publicKey: z.string() }).optional(),
  /** How many hosts may join with it. Any number, if absent. */
  uses: z.int().min(1).optional(),
  /** Kept only with `uses`. One without a key never came up, and a host of that name may try again. */
  usedBy: z.array(z.object({ name: z.string(), publicKey: z.string().optional() })).optional(),
});

export type TokenRecord = z.output<typeof recordSchema>;

export interface TokenOrder {
  /** By default that of the node to replace, or else a worker. */
  readonly role?: Role | undefined;
  /** In milliseconds. By default an hour for a server, and a day for a worker. */
  readonly lifetime?: number | undefined;
  /** By default one for a server or a replacement, and any number for workers. */
  readonly uses?: number | undefined;
  readonly createdBy: string;
  readonly description?: string | undefined;
  readonly replaces?: string | undefined;
}

export interface NewToken {
  readonly token: string;
  readonly record: TokenRecord;
  readonly replacedRole: Role | undefined;
}

/** A server would miss the phases that have passed, and a token ends with the authority that it pins. */
export async function refuseToAdmit(role: Role): Promise<void> {
  if (role === 'server' || (await rotationUnderWay())?.kinds.includes('authorities')) {
    await refuseDuringRotation(`a new ${role}`);
  }
}

/** The cluster keeps only a hash of the secret, so a token can be shown just this once. */
export async function createToken(api: Kubernetes, order: TokenOrder): Promise<NewToken> {
  const { createdBy, description } = order;
  const listed = await listRoster(api);
  // A roster without a server was deleted and is not yet made again. A token with no address would be of no use.
  const roster = listed.some(({ role }) => role === 'server') ? listed : (await MemberBook.open()).list;
  const replaces = roster.find(({ name }) => name === order.replaces);
  if (order.replaces !== undefined && !replaces) {
    throw new Failure(`the cluster has no node named ${order.replaces}`, { fix: 'See "holdfast members".' });
  }
  const addresses = roster.filter((member) => member.role === 'server').map(({ address }) => address);
  if (addresses.length === 0) {
    throw new Failure('neither the roster nor this node knows the address of a server', {
      fix: 'See "holdfast status".',
    });
  }
  const virtual = virtualAddressOf(await configInForce(), (await clusterFile.read()) ?? {});
  if (virtual && !addresses.includes(virtual)) {
    addresses.push(virtual);
  }
  const role = order.role ?? replaces?.role ?? 'worker';
  await refuseToAdmit(role);
  // A server's token is worth the cluster's keys.
  const { lifetime = role === 'server' ? HOUR : DAY, uses = role === 'server' || replaces ? 1 : undefined } = order;
  const id = randomBytes(3).toString('hex');
  const secret = randomBytes(16).toString('hex');
  const expires = new Date(Date.now() + lifetime).toISOString();
  const fields = { id, role, secretHash: hashOf(secret), createdBy, description, expires, replaces, uses };
  const record = recordSchema.parse({ format: 1, revoked: false, ...fields });
  const pin = fingerprintOf(publicKeyOf(await readFile(pkiFiles.authority('cluster'), 'utf8')));
  // The API answers 403 while the namespace is being deleted.
  const when = (error: unknown): boolean => hasStatus(error, 403, 404);
  await retry({ timeout: 30 * SECOND, when }, () => api.create(SECRETS, secretFor(record))).catch((cause: unknown) => {
    const fix = `The servers make ${SYSTEM_NAMESPACE} again within a minute if it was deleted; see "holdfast status".`;
    throw when(cause) ? new Failure(`the token cannot be stored: ${messageOf(cause)}`, { cause, fix }) : cause;
  });
  return { token: formatToken({ role, id, secret, pin, addresses }), record, replacedRole: replaces?.role };
}

export async function listTokens(api: Kubernetes): Promise<TokenRecord[]> {
  const secrets = await api.list<Secret>(SECRETS, { fieldSelector: `type=${TYPE}` });
  return secrets.flatMap((secret) => recordIn(secret) ?? []);
}

export async function revokeToken(api: Kubernetes, id: string): Promise<void> {
  if (!(await amendToken(api, id, (record) => ({ ...record, revoked: true })))) {
    throw new Failure(`there is no token with the id ${id}`, { fix: 'See "holdfast token list".' });
  }
}

export async function pruneTokens(api: Kubernetes): Promise<void> {
  for (const { id, expires } of await listTokens(api)) {
    if (Date.parse(expires) + KEPT_AFTER_EXPIRY < Date.now()) {
      await api.remove(pathOf(id));
    }
  }
}

export function stateOf(record: TokenRecord): 'valid' | 'used' | 'expired' | 'revoked' {
  if (record.revoked) {
    return 'revoked';
  }
  if (Date.parse(record.expires) <= Date.now()) {
    return 'expired';
  }
  return (record.usedBy?.length ?? 0) < (record.uses ?? Infinity) ? 'valid' : 'used';
}

/** The record of a token that has neither expired nor been revoked. Only the holder of the secret learns why one is not. */
export async function verifyToken(api: Kubernetes, token: { id: string; secret: string }): Promise<TokenRecord> {
  const record = recordIn(await api.find<Secret>(pathOf(token.id), { timeout: 4 * SECOND }));
  if (!record || !timingSafeEqual(Buffer.from(record.secretHash), Buffer.from(hashOf(token.secret)))) {
    throw new Refusal('the cluster does not know this token; it may have expired long ago', { fix: FIX });
  }
  const state = stateOf(record);
  if (state === 'revoked' || state === 'expired') {
    throw new Refusal(state === 'revoked' ? 'the token was revoked' : `the token expired at ${record.expires}`, {
      fix: FIX,
    });
  }
  return record;
}

/** A host that joins. `keys` are its own, and that of its earlier attempt if it never came up. */
export interface TokenUser {
  readonly name: string;
  readonly keys: readonly (string | undefined)[];
}

/** The uses that other hosts have made. Refuses the token if they leave none for this one. */
export function requireUseLeft({ uses = Infinity, usedBy = [] }: TokenRecord, user: TokenUser): typeof usedBy {
  const others = usedBy.filter(
    ({ name, publicKey }) => name !== user.name || (publicKey && !user.keys.includes(publicKey)),
  );
  if (others.length >= uses) {
    const names = others.map(({ name }) => name).join(', ');
    throw new Refusal(
      `the token was for ${uses === 1 ? 'one join' : `${uses} joins`}, and is already used by ${names}`,
      { fix: FIX },
    );
  }
  return others;
}

/** Of two hosts that want the last use at once, one gets it. */
export async function useToken(api: Kubernetes, id: string, user: TokenUser, publicKey: string): Promise<void> {
  const use = { name: user.name, publicKey };
  if (!(await amendToken(api, id, (record) => ({ ...record, usedBy: [...requireUseLeft(record, user), use] })))) {
    throw new Refusal('the cluster no longer knows this token', { fix: FIX });
  }
}

/** Lets the host that had this key, and never came up, use the token again. */
export async function releaseToken(api: Kubernetes, id: string, publicKey: string): Promise<void> {
  await amendToken(api, id, (record) => ({
    ...record,
    usedBy: record.usedBy?.map((use) => (use.publicKey === publicKey ? { name: use.name } : use)),
  }));
}

/** Returns whether there is such a token. */
function amendToken(api: Kubernetes, id: string, change: (record: TokenRecord) => TokenRecord): Promise<boolean> {
  return retry({ timeout: 5 * SECOND, when: (error) => hasStatus(error, 409) }, async () => {
    const present = await api.find<Secret>(pathOf(id));
    const record = recordIn(present);
    if (present && record) {
      await api.replace(pathOf(id), { ...secretFor(change(record)), metadata: present.metadata });
    }
    return record !== undefined;
  });
}

function pathOf(id: string): string {
  return `${SECRETS}/token.${encodeURIComponent(id)}`;
}

function secretFor(record: TokenRecord): Secret {
  return { metadata: { name: `token.${record.id}` }, type: TYPE, stringData: { record: JSON.stringify(record) } };
}

function recordIn(secret: Secret | undefined): TokenRecord | undefined {
  const record = secret?.data?.record;
  return record ? recordSchema.safeParse(jsonIn(Buffer.from(record, 'base64').toString())).data : undefined;
}

function hashOf(secret: string): string {
  return createHash('sha256').update(secret).digest('hex');
}
