import * as z from 'zod';
import { SECOND } from '../../base/time.ts';
import { route } from '../../runtime/routes/route.ts';

/** One file of a server's manifests folder, for the copy that each other server keeps. */
export const manifestFile = route({
  method: 'GET',
  path: '/v1/manifests/file',
  allow: 'servers',
  on: 'servers',
  request: z.object({ name: z.string() }),
  answer: z.object({ content: z.base64() }),
  timeout: 30 * SECOND,
});
