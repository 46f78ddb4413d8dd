import * as z from 'zod';

export const manifestsStatusSchema = z.looseObject({
  files: z.int(),
  /** The objects that this server applied, leaving out those that another server has too and applies. */
  applied: z.int(),
  problems: z.array(z.string()).readonly(),
});

export type ManifestsStatus = z.output<typeof manifestsStatusSchema>;
