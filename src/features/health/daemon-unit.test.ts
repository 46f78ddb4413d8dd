import { expect, test } from 'vitest';
import { mountUnitsOver } from './daemon-unit.ts';

test("a folder's mount units are named as systemd names them", () => {
  expect(mountUnitsOver('/var/lib/holdfast')).toEqual(['var.mount', 'var-lib.mount', 'var-lib-holdfast.mount']);
  expect(mountUnitsOver('/.mnt/my disk-1/é').at(-1)).toBe('\\x2emnt-my\\x20disk\\x2d1-\\xc3\\xa9.mount');
});
