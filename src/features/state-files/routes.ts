import * as z from 'zod';
import { SECOND } from '../../base/time.ts';
import { serverSecretsSchema } from '../../runtime/pki/authorities.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

/** A server is given the same when it joins. */
export const serverSecrets = route({
  method: 'GET',
  path: '/v1/server-secrets',
  allow: 'servers',
  on: 'servers',
  request: nothing,
  answer: serverSecretsSchema,
  timeout: 3 * SECOND,
});

/** How far a node is with the upgrade to the release that it runs. Release 0.1 does not answer. */
export const upgradeStanding = route({
  method: 'GET',
  path: '/v1/upgrade-standing',
  allow: 'members',
  request: nothing,
  answer: z.object({ version: z.string(), updating: z.boolean(), settled: z.boolean() }),
});
