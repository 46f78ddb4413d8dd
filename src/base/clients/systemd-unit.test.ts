import fc from 'fast-check';
import { expect, test } from 'vitest';
import { commandLine, renderEnvironmentFile, renderUnit } from './systemd-unit.ts';

test('arguments are kept from splitting, specifiers and variables', () => {
  expect(commandLine(['/bin/a b', '--x=1', '', ';', '50% "$HOME"\\\n'])).toBe(
    String.raw`"/bin/a b" --x=1 "" ";" "50%% \"$$HOME\"\\\x0a"`,
  );
});

test('an environment value keeps a single dollar', () => {
  const unit = renderUnit({ description: '100%', command: ['/bin/true'], environment: { PROXY: 'a$b%40' } });
  expect(unit).toContain('Description=100%%\n');
  expect(unit).toContain('Environment="PROXY=a$b%%40"\n');
});

test('no text adds a line to a unit', () => {
  const text = fc.string({ unit: 'binary' }).filter((value) => !value.includes('\0'));
  const lines = (value: string) =>
    renderUnit({ description: value, command: ['/bin/true', value], environment: { A: value } }).split(/(?<!\\)\n|\r/);
  fc.assert(
    fc.property(text, (value) => lines(`${value}\n\\`).length === lines('plain').length),
    { seed: 3 },
  );
});

test('what systemd cannot take is refused', () => {
  const unit = { description: '', command: ['/bin/true'] };
  expect(() => commandLine(['true'])).toThrow('systemd cannot run');
  expect(() => commandLine(['/bin/true', 'a\0'])).toThrow('zero byte');
  expect(() => renderUnit({ ...unit, environment: { 'A B': '' } })).toThrow('cannot name');
  expect(() => renderUnit({ ...unit, service: { User: 'a\nExecStart=/bin/sh' } })).toThrow('not a single');
});

test('an environment file escapes what a shell would, and its errors quote no value', () => {
  expect(renderEnvironmentFile({ A: 'a"b\\c$d`e%40', B: '' })).toBe('A="a\\"b\\\\c\\$d\\`e%40"\nB=""\n');
  expect(() => renderEnvironmentFile({ A: 'hunter2\0' })).toThrow(/^the value of A holds a character [a-z ]+$/);
  expect(() => renderEnvironmentFile({ 'A B': '' })).toThrow('cannot name');
});
