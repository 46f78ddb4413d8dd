import { PassThrough } from 'node:stream';
import { afterEach, expect, test, vi } from 'vitest';
import { confirm, printJsonLine } from './output.ts';

afterEach(() => vi.restoreAllMocks());

/** Asks at a terminal on which the user types this, and then Ctrl-D. */
function askAndType(typed: string, options = {}, isTTY = true): Promise<void> {
  const terminal = Object.assign(new PassThrough(), { isTTY });
  vi.spyOn(process, 'stdin', 'get').mockReturnValue(terminal as unknown as typeof process.stdin);
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  terminal.end(typed);
  return confirm('Go on?', options);
}

test.each(['y\n', ' YES \n'])('%j agrees', async (typed) => {
  await expect(askAndType(typed)).resolves.toBeUndefined();
});

test.each(['\n', 'no\n', 'yes please\n', ''])('%j cancels, so that the command fails', async (typed) => {
  await expect(askAndType(typed)).rejects.toThrow('cancelled');
});

test('without a terminal, only a question that is for terminals alone is passed over', async () => {
  await expect(askAndType('y\n', {}, false)).rejects.toThrow('no terminal');
  await expect(askAndType('n\n', { onlyAtTerminal: true }, false)).resolves.toBeUndefined();
  await expect(askAndType('n\n', { onlyAtTerminal: true })).rejects.toThrow('cancelled');
});

test('JSON means the same to a parser, and nothing to a terminal', () => {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  const value = { name: '\u001b[2J\u009b\u202e\u2028' };
  printJsonLine(value);
  const line = String(write.mock.calls[0]?.[0]);
  expect(line).toMatch(/^[ -~]+\n$/);
  expect(JSON.parse(line)).toEqual(value);
});
