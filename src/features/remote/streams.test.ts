import { Command } from 'commander';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { harmless } from './client/attend.ts';
import { type Invocation, noteFlags, spell } from './invocation.ts';
import { Spool } from './spool.ts';

test('a spool gives every byte once and in order, however little of each piece arrives', async () => {
  const steps = fc.array(fc.record({ text: fc.string({ unit: 'binary' }), arrives: fc.nat(40) }));
  const property = fc.asyncProperty(steps, async (all) => {
    const spool = new Spool();
    let got = Buffer.of();
    for (const { text, arrives } of all) {
      await spool.add({ text });
      got = Buffer.concat([got, (await spool.from(got.length, AbortSignal.abort())).subarray(0, arrives)]);
    }
    got = Buffer.concat([got, await spool.from(got.length, AbortSignal.abort())]);
    expect(got.toString()).toBe(all.map(({ text }) => `${JSON.stringify({ text })}\n`).join(''));
  });
  await fc.assert(property, { seed: 1 });
});

function parsed(words: readonly string[]): Invocation {
  const program = new Command().enablePositionalOptions().exitOverride();
  const top = program.command('top').option('--json');
  const leaf = top
    .command('leaf')
    .argument('[words...]')
    .option('-f, --file <path...>')
    .option('--wait [time]')
    .option('--no-ask');
  const read = noteFlags(top);
  leaf.action(() => {});
  program.parse(words, { from: 'user' });
  return read(leaf);
}

test('a command line that is spelled again means the same, whatever its values look like', () => {
  const value = fc.oneof(fc.string(), fc.constantFrom('--no-ask', '--', '-', '--file=x', 'a\nb'));
  const flag = fc.oneof(
    value.map((each) => ['-f', each]),
    fc.constantFrom(['--wait'], ['--wait', '5m'], ['--no-ask']),
  );
  const property = fc.property(fc.array(flag), fc.array(value), (flags, operands) => {
    const first = parsed(['top', '--json', 'leaf', ...flags.flat(), '--', ...operands]);
    const second = parsed(spell(first));
    expect([second.path, second.options, second.operands]).toEqual(['top leaf', first.options, operands]);
  });
  fc.assert(property, { seed: 1 });
});

test("a node's line keeps its colour, and can do nothing else to a terminal", () => {
  expect(harmless('\x1b[31mred\x1b[39m\x1b]52;c;x\x07\x1b[8m\r')).toBe(
    '\x1b[31mred\x1b[39m\\x1b]52;c;x\\x07\\x1b[8m\\x0d',
  );
});
