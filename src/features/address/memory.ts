import * as z from 'zod';
import * as value from '../../model/config/values.ts';
import { paths } from '../../model/paths.ts';
import { type Stored, storedFile } from '../../runtime/stored.ts';
import type { AddressMemory } from './choice.ts';

export const addressFile: Stored<AddressMemory> = storedFile(
  `${paths.state}/address.json`,
  z.object({
    places: z.array(z.object({ address: value.address, link: z.string().optional() })),
    others: z.array(value.address),
  }),
);
