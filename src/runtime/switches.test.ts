import { expect, test } from 'vitest';
import { configSchema } from '../model/config/schema.ts';
import { requireSameSwitches } from './switches.ts';

test('a server joins only with every part off that the others have off', () => {
  const agreed = ['dns.enabled: false', 'networkPolicy.enabled: false', 'removeDeadWorkersAfter'];
  const joining = (config: object) => () => requireSameSwitches(configSchema.parse(config), agreed);
  const off = { enabled: false };
  expect(joining({})).toThrow('have dns and networkPolicy switched off');
  expect(joining({ dns: off })).toThrow('have networkPolicy switched off');
  expect(joining({ dns: off, networkPolicy: off, storage: off })).not.toThrow();
});
