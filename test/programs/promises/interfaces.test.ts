// Scripts, configs and other nodes are written against what the lists in fixtures/ hold. Add lines; never take one out.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { allCommands, SURFACES } from './surface.ts';

test.each(Object.entries(SURFACES))('%s lists all that there is, and nothing that is gone', async (file, list) => {
  const promised = (await readFile(join(import.meta.dirname, 'fixtures', file), 'utf8')).trim().split('\n');
  const present = new Set(await list());
  const gone = promised.filter((line) => !present.has(line));
  const unlisted = [...present].filter((line) => !promised.includes(line));
  expect({ gone, unlisted }).toEqual({ gone: [], unlisted: [] });
});

const commands = await allCommands();

test('a flag means the same wherever it stands', () => {
  const flags = commands.flatMap(([path, { options }]) => options.map((option) => ({ path, option })));
  const shortForms: Readonly<Record<string, string>> = { '--yes': '-y', '--output': '-o', '--follow': '-f' };
  const odd = flags.filter(({ option: { long = '', short } }) => long in shortForms && short !== shortForms[long]);
  expect(odd.map(({ path, option }) => `${path} ${option.flags}`)).toEqual([]);
});

test('every command that prints a result takes --json', () => {
  const printsNoResult = ['daemon', 'rollout guard', 'lab exec', 'lab kubectl', 'ui', 'completion', 'fleet inspect'];
  const lacking = commands.filter(
    ([, command]) => command.commands.length === 0 && !command.options.some(({ long }) => long === '--json'),
  );
  expect(lacking.map(([path]) => path).sort()).toEqual(printsNoResult.sort());
});
