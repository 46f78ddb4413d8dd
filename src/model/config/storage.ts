import * as z from 'zod';

export const storageSchema = z.strictObject({
  enabled: z.boolean().default(true),
});
