import { expect, test } from 'vitest';
import { Vigil } from './vigil.ts';

test('only an unbroken stretch counts', () => {
  const vigil = new Vigil();
  expect(vigil.overdue(['steady', 'flapping'], 100, 0)).toEqual([]);
  expect(vigil.overdue(['steady'], 100, 50)).toEqual([]);
  expect(vigil.overdue(['steady', 'flapping'], 100, 100)).toEqual(['steady']);
  expect(vigil.overdue(['flapping'], 100, 200)).toEqual(['flapping']);
});
