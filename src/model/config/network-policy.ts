import * as z from 'zod';

export const networkPolicySchema = z.strictObject({
  enabled: z.boolean().default(true),
});
