import * as z from 'zod';

export const loadBalancerSchema = z.strictObject({
  enabled: z.boolean().default(true),
});
