import { mkdir, mkdtemp, open, rm, stat, truncate, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { encodeMessage, type Fields } from '../../../base/clients/protobuf.ts';
import { tryCommand } from '../../../base/command.ts';
import type { NodeState } from '../../../runtime/state.ts';
import { databaseOf, type EtcdPlaces, findFlaw, hasAnyDatabaseOpen, outlineOf, startCheck } from './inspect.ts';
import { type Owner, parseOwner, reaches } from './log.ts';
import { type MemberRecord, mustHaveData } from './record.ts';

const OWNER = { memberId: '10276657743932975437', clusterId: '14841639068965178418' };
const RECORD: MemberRecord = { ...OWNER, cluster: 'c', epoch: 1, reached: 3 };
const LOG = '0000000000000000-0000000000000000.wal';

function frame(type: number, content?: Fields): Buffer {
  const record = encodeMessage({ 1: type, 2: 0xffff_ffff, ...(content ? { 3: content } : {}) });
  const padding = -record.length & 7;
  const length = Buffer.alloc(8);
  length.writeUInt32LE(record.length);
  length[7] = padding && 0x80 | padding;
  return Buffer.concat([length, record, Buffer.alloc(padding)]);
}

function logOf({ memberId, clusterId }: Owner, entrySizes: readonly number[]): Buffer {
  const owner = frame(1, { 1: BigInt.asIntN(64, BigInt(memberId)), 2: BigInt.asIntN(64, BigInt(clusterId)) });
  const entries = entrySizes.map((size, index) => frame(2, { 1: 0, 2: 5, 3: index + 1, 4: 'x'.repeat(size) }));
  return Buffer.concat([frame(4), owner, ...entries, Buffer.alloc(100)]);
}

async function wholeData(): Promise<EtcdPlaces> {
  const etcd = await mkdtemp(join(tmpdir(), 'holdfast "etcd" $x-'));
  onTestFinished(() => rm(etcd, { recursive: true }));
  const places = { etcd, etcdLog: `${etcd}/member/wal` };
  await Promise.all(['wal', 'snap'].map((name) => mkdir(`${etcd}/member/${name}`, { recursive: true })));
  const database = Buffer.alloc(4 * 4096);
  database.writeUInt32LE(0xed0cdaed, 16);
  database.writeUInt32LE(4096, 24);
  database.writeUInt32LE(4, 56);
  await writeFile(databaseOf(places), database);
  await writeLog(places, logOf(OWNER, [1, 2, 3]));
  return places;
}

function writeLog(places: EtcdPlaces, bytes: Buffer): Promise<void> {
  return writeFile(join(places.etcdLog, LOG), bytes);
}

test.each<[string, string | undefined, (places: EtcdPlaces) => Promise<void>]>([
  ['whole data', undefined, async () => {}],
  ['no folder', 'missing', ({ etcd }) => rm(`${etcd}/member`, { recursive: true })],
  ['no log', 'missing', ({ etcdLog }) => rm(join(etcdLog, LOG))],
  ['an empty database', 'missing', (places) => truncate(databaseOf(places))],
  ['a log of zeros', 'damaged', (places) => writeLog(places, Buffer.alloc(100))],
  ["another member's", 'foreign', (places) => writeLog(places, logOf({ ...OWNER, memberId: '5' }, [1, 2, 3]))],
  ["another cluster's", 'foreign', (places) => writeLog(places, logOf({ ...OWNER, clusterId: '5' }, [1, 2, 3]))],
])("the daemon and systemd's check agree on %s", async (_, kind, spoil) => {
  const places = await wholeData();
  const outline = outlineOf(places);
  await spoil(places);
  // Only another owner written into the very same file can leave the outline as it was.
  if (kind !== 'foreign') {
    expect(outlineOf(places) === outline).toBe(kind === undefined);
  }
  expect((await findFlaw(places, RECORD))?.kind).toBe(kind);
  expect((await tryCommand(startCheck(places, RECORD, undefined))).code).toBe(kind ? 1 : 0);
});

test('a database that is cut short, an older copy and data that has diverged are refused', async () => {
  const places = await wholeData();
  const inode = String((await stat(databaseOf(places), { bigint: true })).ino);
  const older = await findFlaw(places, { ...RECORD, reached: 4 });
  expect(older?.kind).toBe('older');
  expect((await tryCommand(startCheck(places, RECORD, older))).code).toBe(1);
  expect((await findFlaw(places, { ...RECORD, diverged: { evidence: '', inode } }))?.kind).toBe('diverged');
  expect(await findFlaw(places, { ...RECORD, diverged: { evidence: '', inode: '1' } })).toBeUndefined();
  await truncate(databaseOf(places), 9000);
  expect((await findFlaw(places, undefined))?.detail).toContain('cut short');
});

test('a log reaches its last entry and no further, whatever the sizes', async () => {
  const places = await wholeData();
  const file = join(places.etcdLog, LOG);
  const sizes = fc.array(fc.oneof(fc.nat(40), fc.integer({ min: 261_950, max: 262_200 })), { maxLength: 6 });
  const property = fc.asyncProperty(sizes, async (each) => {
    await writeLog(places, logOf(OWNER, each));
    expect(await reaches(file, each.length)).toBe(true);
    expect(await reaches(file, each.length + 1)).toBe(false);
  });
  await fc.assert(property, { seed: 1 });
});

test('any owner is read back, and no bytes make the reader throw', () => {
  const id = fc.bigInt({ min: 1n, max: 2n ** 64n - 1n }).map(String);
  const property = fc.property(id, id, fc.uint8Array(), (memberId, clusterId, noise) => {
    expect(parseOwner(logOf({ memberId, clusterId }, []).subarray(0, 64))).toEqual({ memberId, clusterId });
    expect(() => parseOwner(Buffer.from(noise))).not.toThrow();
  });
  fc.assert(property, { seed: 1 });
});

test('only a learner and an unfinished init may start empty', () => {
  const state = (etcd: object, registered: boolean, epoch = 1): NodeState =>
    ({ node: { etcd, registered }, cluster: { epoch } }) as NodeState;
  expect(mustHaveData(state({ state: 'new' }, false), undefined)).toBe(false);
  expect(mustHaveData(state({ state: 'existing', learner: true }, true), undefined)).toBe(false);
  expect(mustHaveData(state({ state: 'new' }, true), undefined)).toBe(true);
  expect(mustHaveData(state({ state: 'new' }, false), RECORD)).toBe(true);
  expect(mustHaveData(state({ state: 'new' }, false, 2), undefined)).toBe(true);
});

test('a database that a process has open is found, even once it is deleted', async () => {
  const path = databaseOf(await wholeData());
  expect(await hasAnyDatabaseOpen(process.pid)).toBe(false);
  const handle = await open(path);
  onTestFinished(() => handle.close());
  await rm(path);
  expect(await hasAnyDatabaseOpen(process.pid)).toBe(true);
});
