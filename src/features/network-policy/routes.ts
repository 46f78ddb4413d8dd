import * as z from 'zod';
import { SECOND } from '../../base/time.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';
import { viewSchema } from './view.ts';

/** The caller's own view. While that is the one whose digest is `known`, the answer is held back for a time. */
export const ownView = route({
  method: 'GET',
  path: '/v1/network-policy/view',
  allow: 'members',
  on: 'servers',
  request: z.object({ known: z.string().max(64).optional() }),
  answer: z.object({ digest: z.string(), view: viewSchema.optional() }),
  timeout: 55 * SECOND,
});

/** Tells a server the addresses that the runtime has given to the caller's pods. */
export const podAddresses = route({
  method: 'POST',
  path: '/v1/network-policy/addresses',
  allow: 'members',
  on: 'servers',
  request: z.object({ pods: z.array(z.object({ key: z.string().max(200), address: z.ipv4() })).max(4096) }),
  answer: nothing,
});
