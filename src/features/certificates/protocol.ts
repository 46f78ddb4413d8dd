// What a joining or renewing node and a server say to each other on the daemon's port.
import * as z from 'zod';
import { isUsablePublicKey } from '../../base/x509/keys.ts';
import { VERSION_PATTERN, versionsSchema } from '../../model/config/components.ts';
import * as value from '../../model/config/values.ts';
import { memberSchema } from '../../runtime/members.ts';
import { serverSecretsSchema } from '../../runtime/pki/authorities.ts';
import { NODE_LEAVES } from '../../runtime/pki/profiles.ts';
import { clusterSchema, roleSchema } from '../../runtime/state.ts';

export const PATHS = { hello: '/v1/hello', offer: '/v1/join/offer', join: '/v1/join', renew: '/v1/renew' } as const;

/** What a later release has added is stored with the rest, for when this node runs that release. */
function keepingUnknown<Shape extends z.ZodRawShape>(schema: z.ZodObject<Shape>): z.ZodObject<Shape> {
  return schema.loose() as z.ZodObject<Shape>;
}

/** Told to anyone. The caller believes the authority only if it matches the token's pin. */
export const helloSchema = z.object({ authority: z.string().max(10_000), time: z.number() });
export type Hello = z.output<typeof helloSchema>;

/** The sender's release. The first did not say. */
const release = z.string().regex(VERSION_PATTERN).default('0.1.0');

export const offerRequestSchema = z.object({
  holdfast: release,
  token: z.object({ id: z.string().regex(/^[0-9a-f]{6}$/), secret: z.string().max(64) }),
  name: value.nodeName,
  role: roleSchema,
  labels: z.record(value.labelKey, value.labelValue),
});
export type OfferRequest = z.output<typeof offerRequestSchema>;

/** What a node must know to check itself and fetch its programs. Nothing has changed on the server yet. */
export const offerSchema = z.object({
  holdfast: release,
  cluster: keepingUnknown(clusterSchema.omit({ gossipKeys: true })),
  versions: versionsSchema,
  /** What the cluster uses that a node must know of, or stay out. This release knows of nothing. */
  requires: z.array(z.string()).default([]),
  /** The key that the caller proved was revoked, so it can join only with a new one. */
  keyIsRevoked: z.boolean().default(false),
});
export type Offer = z.output<typeof offerSchema>;

const perLeaf = <T extends z.ZodString>(item: T) => z.record(z.enum(NODE_LEAVES), item);

export const renewalSchema = z.object({
  name: value.nodeName,
  address: value.address,
  generation: z.int().min(0),
  time: z.number(),
  publicKeys: perLeaf(z.string().max(200).refine(isUsablePublicKey, 'must be an ECDSA P-256 key')),
});
export type Renewal = z.output<typeof renewalSchema>;

export const signedSchema = z.object({ certificates: perLeaf(z.string()) });
export type Signed = z.output<typeof signedSchema>;

export const joinSchema = offerRequestSchema.extend({ ...renewalSchema.shape, taints: z.array(value.taint).max(64) });
export type JoinRequest = z.output<typeof joinSchema>;

export const welcomeSchema = signedSchema.extend({
  cluster: keepingUnknown(clusterSchema),
  members: z.array(keepingUnknown(memberSchema)),
  /** For a server alone. */
  secrets: serverSecretsSchema.optional(),
});
export type Welcome = z.output<typeof welcomeSchema>;

/** What the connection itself shows of a caller. */
export interface Connection {
  readonly remoteAddress: string;
  readonly publicKey: string | undefined;
  readonly signal: AbortSignal;
}
