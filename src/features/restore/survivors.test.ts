import { expect, test } from 'vitest';
import { describeRetired } from './survivors.ts';

test('the question before a restore names each server that is only taken for lost', () => {
  const [one, two] = [
    { name: 'one', address: '192.0.2.1' },
    { name: 'two', address: '192.0.2.2' },
  ];
  expect(describeRetired({ live: [] }, [one, two, one])).toContain('No answer came from one, two:');
  expect(describeRetired({ live: [{ ...one, name: 'a seed' }] }, [one, two])).toContain('No answer came from two:');
  expect(describeRetired({ live: [{ ...one, address: '192.0.2.9' }] }, [one])).toBe('This retires one (192.0.2.9).');
});
