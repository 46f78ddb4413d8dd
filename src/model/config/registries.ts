import * as z from 'zod';

export const registriesSchema = z.record(z.string(), z.strictObject({}));
