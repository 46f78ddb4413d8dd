import * as z from 'zod';
import { addOnSchema } from './add-on.ts';
import { problemSchema } from './problems.ts';
import { programStateSchema } from './program-state.ts';

/** What every daemon says of itself. Features add keys of their own, which pass through. */
export const statusSchema = z.looseObject({
  name: z.string(),
  role: z.enum(['server', 'worker']),
  address: z.string(),
  clusterName: z.string(),
  epoch: z.int(),
  version: z.string(),
  versions: z.record(z.string(), z.string()),
  retired: z.string().optional(),
  leading: z.boolean(),
  /** Why the config on disk is not the one in force. */
  configProblem: z.string().optional(),
  /** Release 0.1 states none. */
  problems: z.array(problemSchema.loose()).readonly().default([]),
  programs: z.array(programStateSchema.loose()).readonly(),
  addOns: z.array(addOnSchema.loose()).readonly().optional(),
});

export type Status = z.output<typeof statusSchema>;
