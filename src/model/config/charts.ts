import * as z from 'zod';

export const chartsSchema = z.strictObject({
  enabled: z.boolean().default(true),
});

export const ingressSchema = z.strictObject({
  enabled: z.boolean().default(false),
});
