import * as z from 'zod';
import { HOUR, MINUTE } from '../../base/time.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

/** By component, with holdfast's release among them. */
const versionsSchema = z.record(z.string(), z.string());

export const runningVersions = route({
  method: 'GET',
  path: '/v1/versions',
  allow: 'servers',
  request: nothing,
  answer: versionsSchema,
});

/** Fetches and verifies, and answers with what still runs. */
export const prepareVersions = route({
  method: 'POST',
  path: '/v1/versions/prepare',
  allow: 'servers',
  request: z.object({ versions: versionsSchema }),
  answer: versionsSchema,
  timeout: HOUR,
});

export const releaseFiles = route({
  method: 'GET',
  path: '/v1/release',
  allow: 'members',
  request: z.object({ name: z.string() }),
  answer: z.object({ files: z.record(z.string().regex(/^\w[-.\w]*$/), z.base64()) }),
  timeout: 5 * MINUTE,
});
