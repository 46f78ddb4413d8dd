import { expect, test } from 'vitest';
import { cpuUsed, diskUsed, memoryUsed } from './usage.ts';

test('waiting for the disk is no work, and guests are not counted twice', () => {
  const before = 'cpu  100 0 100 1000 50 0 0 0 0 0\ncpu0 1 2 3';
  expect(cpuUsed(before, 'cpu  120 0 105 1065 60 0 0 0 20 0\ncpu0 1 2 3')).toBe(25);
  expect(cpuUsed(before, before)).toBe(0);
});

test('memory and disk agree with free and df', () => {
  expect(memoryUsed('MemTotal:        8000 kB\nMemFree:          100 kB\nMemAvailable:    6000 kB\n')).toBe(25);
  expect(diskUsed({ blocks: 100, bfree: 5, bavail: 0 })).toBe(100);
  expect(diskUsed({ blocks: 0, bfree: 0, bavail: 0 })).toBe(0);
});
