import * as z from 'zod';

export const podMetricsSchema = z.strictObject({
  enabled: z.boolean().default(true),
});
