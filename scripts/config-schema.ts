import { toJSONSchema } from 'zod';
import { configSchema } from '../src/model/config/schema.ts';

// Draft 7 is the latest that editors' YAML support reads in full.
export const schema: object = {
  title: 'holdfast config',
  ...toJSONSchema(configSchema, { io: 'input', unrepresentable: 'any', target: 'draft-7' }),
};
