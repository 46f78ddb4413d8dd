import * as z from 'zod';
import { MINUTE } from '../../base/time.ts';
import { isUsablePublicKey } from '../../base/x509/keys.ts';
import * as value from '../../model/config/values.ts';
import { NODE_LEAVES } from '../../runtime/pki/profiles.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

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

/** Open to anyone, since the roster judges the caller's key: this server's address book may be behind. */
export const renewLeaves = route({
  method: 'POST',
  path: '/v1/renew',
  allow: 'anyone',
  on: 'servers',
  request: renewalSchema,
  answer: signedSchema,
});

export const renewNow = route({
  method: 'POST',
  path: '/v1/certificates/renew',
  local: true,
  request: z.object({ requestedBy: z.string().default('root') }),
  answer: nothing,
  timeout: MINUTE,
});
