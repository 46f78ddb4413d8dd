import * as z from 'zod';

export const dnsSchema = z.strictObject({
  enabled: z.boolean().default(true),
});
