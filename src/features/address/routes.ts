import * as z from 'zod';
import { SECOND } from '../../base/time.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

/** The source address of this very call. A daemon of release 0.1 lacks it. */
export const seenFrom = route({
  method: 'GET',
  path: '/v1/address/seen',
  allow: 'members',
  request: nothing,
  answer: z.object({ address: z.string() }),
  timeout: 2 * SECOND,
});
