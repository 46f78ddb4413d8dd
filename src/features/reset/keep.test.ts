import { expect, test } from 'vitest';
import { mayHoldOnlyCopy } from './keep.ts';
import { isSaved } from './sequence.ts';
import { ETCD_ENTRIES, KEPT_STATE_FOLDERS, STATE_ENTRIES } from './state-names.ts';

test("a server's data may go unsaved only if it leaves a cluster that has another server", () => {
  const [own, other] = [{ name: 'a' }, { name: 'b' }];
  expect(mayHoldOnlyCopy(own, true, [own, other])).toBe(false);
  expect(mayHoldOnlyCopy(own, false, [own, other])).toBe(true);
  expect(mayHoldOnlyCopy({ ...own, retired: 'restored on b' }, true, [own, other])).toBe(true);
  expect(mayHoldOnlyCopy(undefined, true, [own, other])).toBe(true);
  expect(mayHoldOnlyCopy(own, true, [own])).toBe(true);
  expect(mayHoldOnlyCopy(own, true, [])).toBe(true);
});

test('a reset that was cut short has saved the data only if etcd took no write after that', () => {
  const [done, begun] = [{ done: true }, { done: false }];
  expect(isSaved({})).toBe(false);
  expect(isSaved({ 'last-backup': done, units: begun })).toBe(false);
  expect(isSaved({ 'last-backup': begun, units: done })).toBe(false);
  expect(isSaved({ 'last-backup': done, units: done })).toBe(true);
  expect(isSaved({ 'last-backup': done, units: done, 'set-aside': begun })).toBe(false);
  expect(isSaved({ units: done, 'set-aside': done })).toBe(true);
});

test("backups, data that was set aside and an operator's copies are not among what a reset deletes", () => {
  const inState = ['node.json', ...KEPT_STATE_FOLDERS, 'node.json.bak', 'my-store', 'nodexjson'];
  expect(inState.filter((name) => STATE_ENTRIES.test(name))).toEqual(['node.json']);
  const onDisk = ['member', 'member.set-aside-20260102T030405678Z', 'before-epoch-7', 'member.old', 'lost+found'];
  expect(onDisk.filter((name) => ETCD_ENTRIES.test(name))).toEqual(['member']);
});
