import * as z from 'zod';
import { DENIAL_PATH } from '../../runtime/revocation.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

/** The API server's webhook for revoked keys. Every review that reaches it is denied, so none is read. */
export const revoked = route({
  method: 'POST',
  path: DENIAL_PATH,
  allow: 'anyone',
  on: 'servers',
  request: nothing,
  answer: z.object({
    apiVersion: z.literal('authorization.k8s.io/v1'),
    kind: z.literal('SubjectAccessReview'),
    status: z.object({ allowed: z.literal(false), denied: z.literal(true), reason: z.string() }),
  }),
});
