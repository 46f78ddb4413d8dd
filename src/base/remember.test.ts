import { expect, test } from 'vitest';
import { remembering } from './remember.ts';

test('a text is computed again only after enough others have displaced it', () => {
  const computed = [];
  const ask = remembering(2, (text) => {
    computed.push(text);
    return { text };
  });
  const asked = ['a', 'b', 'a', 'c', 'a', 'b'];
  expect(asked.map((text) => ask(text).text)).toEqual(asked);
  expect(computed).toEqual(['a', 'b', 'c', 'b']);
});

test('a failure is met afresh', () => {
  let calls = 0;
  const ask = remembering(2, () => {
    throw new Error(`call ${++calls}`);
  });
  expect(() => ask('a')).toThrow('call 1');
  expect(() => ask('a')).toThrow('call 2');
});
