import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sshCommand } from './ssh.ts';

test("arguments pass a VM's shell as they are", () => {
  const word = fc.string({ unit: fc.constantFrom(...`a '"\\$\`;*\né!`) });
  const words = fc.sample(word, { seed: 17, numRuns: 200 });
  const line = sshCommand('/', ['printf', '%s\\0', ...words]).at(-1) ?? '';
  expect(execFileSync('sh', ['-c', line], { encoding: 'utf8' }).split('\0')).toEqual([...words, '']);
});
