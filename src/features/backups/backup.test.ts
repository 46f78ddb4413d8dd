import { randomBytes } from 'node:crypto';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { BadInput } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';
import { newKey, publicKeyOf } from '../../base/x509/keys.ts';
import { clusterSettingsOf, configSchema } from '../../model/config/schema.ts';
import type { Member } from '../../runtime/members.ts';
import { newServerSecrets } from '../../runtime/pki/authorities.ts';
import { PINNED } from '../../runtime/store/catalogue.ts';
import { sha256OfFile } from '../components/checksum.ts';
import { hasRoom, needsDefragmenting, type Space } from '../etcd/space.ts';
import { belongs, membersUnder, nextEpoch, signNotice, verifyNotice } from '../restore/epoch.ts';
import { revisionBump } from '../restore/etcd-data.ts';
import { type BackupRecord, looksLikeArchive, openArchive, SNAPSHOT, writeArchive } from './archive.ts';
import { passphraseOf, readPassphrase } from './passphrase.ts';

let scratch: string;
let record: BackupRecord;
let opened = 0;
const snapshot = Buffer.concat([randomBytes(300_000), Buffer.alloc(3 * MiB)]);
const at = (name: string): string => join(scratch, name);
const open = (name: string, passphrase?: string | Buffer): Promise<BackupRecord> =>
  openArchive(at(name), at(`opened-${++opened}`), {
    passphrase: passphrase === undefined ? undefined : passphraseOf(Buffer.from(passphrase)),
  });

beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'holdfast-backup-'));
  await mkdir(at('in/manifests/apps'), { recursive: true });
  await writeFile(at(`in/${SNAPSHOT}`), snapshot);
  await writeFile(at('in/manifests/apps/web.yaml'), 'kind: Service');
  record = {
    takenAt: '2026-01-02T03:04:05.678Z',
    takenOn: 'server1',
    holdfast: '0.1.0',
    versions: PINNED,
    cluster: { ...clusterSettingsOf(configSchema.parse({})), id: '0123456789abcdef', epoch: 7, gossipKeys: ['AAAA'] },
    members: [],
    config: [],
    secrets: await newServerSecrets('test'),
    snapshotSha256: await sha256OfFile(at(`in/${SNAPSHOT}`)),
  };
  await writeArchive(at('in'), record, at('plain'));
  await writeArchive(at('in'), record, at('encrypted'), [Buffer.from('caf\u00e9 au lait')]);
});

afterAll(() => rm(scratch, { recursive: true }));

describe('an archive', () => {
  test('gives back what went in', async () => {
    expect(await open('plain')).toEqual(record);
    expect((await readFile(at(`opened-${opened}/${SNAPSHOT}`))).equals(snapshot)).toBe(true);
    expect(await readFile(at(`opened-${opened}/manifests/apps/web.yaml`), 'utf8')).toBe('kind: Service');
  });

  test('opens with its passphrase, however that was saved, and with no other', async () => {
    await writeFile(at('passphrase'), Buffer.from('\ufeffcafe\u0301 au lait\r\n', 'utf16le'));
    expect(await open('encrypted', (await readPassphrase(at('passphrase')))[0])).toEqual(record);
    await expect(open('encrypted', 'tea')).rejects.toThrow('the passphrase is wrong');
    await expect(open('encrypted')).rejects.toThrow('is encrypted');
  });

  test.each([
    ['as bytes', Buffer.from([0x80, 0x0d, 0x9f, 0xe9])],
    ['by release 0.1, as Latin-1', Buffer.from('\x80\n\x9f\xe9')],
    ['by release 0.1, as windows-1252', Buffer.from('\u20ac\n\u0178\xe9')],
  ])('opens with a passphrase that is no text, and was read %s', async (_, reading) => {
    await writeArchive(at('in'), record, at('binary'), [reading]);
    expect(await open('binary', Buffer.from([0x80, 0x0d, 0x9f, 0xe9, 0x0a]))).toEqual(record);
  });

  test('is known by its first bytes, and another gzip is not', async () => {
    await writeFile(at('other.gz'), gzipSync('notes'));
    const names = ['plain', 'encrypted', 'other.gz', `in/${SNAPSHOT}`];
    expect(await Promise.all(names.map((name) => looksLikeArchive(at(name))))).toEqual([true, true, false, false]);
  });

  test.each([
    ['plain', 15],
    ['encrypted', 4],
  ])('is never misread with a bit changed or its end cut off: %s', async (name, numRuns) => {
    const whole = await readFile(at(name));
    // gzip's first ten bytes hold a date and hints that no checksum covers, and that change nothing.
    const refused = fc.asyncProperty(
      fc.integer({ min: 10, max: whole.length - 1 }),
      fc.boolean(),
      async (place, cut) => {
        const damaged = Buffer.from(cut ? whole.subarray(0, place) : whole);
        if (!cut) {
          damaged.writeUInt8(damaged.readUInt8(place) ^ 1, place);
        }
        await writeFile(at('damaged'), damaged);
        const outcome = await open('damaged', 'caf\u00e9 au lait').catch((error: unknown) => error);
        if (cut || name === 'encrypted' || outcome instanceof Error) {
          expect(outcome).toBeInstanceOf(BadInput);
        } else {
          // Deflate can say the same thing in several ways, so a changed bit may change nothing.
          expect(outcome).toEqual(record);
          expect((await readFile(at(`opened-${opened}/${SNAPSHOT}`))).equals(snapshot)).toBe(true);
        }
      },
    );
    const examples: [number, boolean][] = [
      [whole.length - 1, true],
      [whole.length - 1, false],
    ];
    await fc.assert(refused, { seed: 8, numRuns, examples });
  });

  test('is told from other files', async () => {
    await expect(open(`in/manifests/apps/web.yaml`)).rejects.toThrow('is not a holdfast backup');
    await writeFile(join(scratch, 'later'), 'holdfast-encrypted-2\n');
    await expect(open('later')).rejects.toThrow('a later format');
    await expect(open('in')).rejects.toThrow('it is a folder');
    await expect(open('absent')).rejects.toThrow('there is no such file');
  });
});

describe('epochs', () => {
  const member = (name: string, role: Member['role']): Member => {
    return { name, role, address: '192.0.2.1', generation: 1, publicKey: publicKeyOf(newKey()) };
  };

  test('and revisions rise even when one backup is restored twice', () => {
    const [first, second] = [Date.parse('2026-02-01'), Date.parse('2026-02-01') + 60_000];
    expect(nextEpoch([1], second)).toBeGreaterThan(nextEpoch([1], first));
    expect(nextEpoch([nextEpoch([1], second)], 0)).toBeGreaterThan(nextEpoch([1], second));
    expect(revisionBump(record.takenAt, second) - revisionBump(record.takenAt, first)).toBeGreaterThan(1_000_000);
  });

  test("are announced only by the cluster's authority", () => {
    const { cluster, secrets } = record;
    const { cert, key } = secrets.authorities.cluster;
    const signed = signNotice(cluster, [member('a', 'server')], key);
    expect(verifyNotice(signed, cluster.id, cert).notice.epoch).toBe(7);
    const altered = { ...signed, text: signed.text.replace('"epoch":7', '"epoch":8') };
    for (const notice of [altered, signNotice(cluster, [member('a', 'server')], newKey()), undefined, {}]) {
      expect(() => verifyNotice(notice, cluster.id, cert)).toThrow('not signed');
    }
    expect(() => verifyNotice(signed, 'f'.repeat(16), cert)).toThrow('another cluster');
  });

  test('leave out former servers, even of the same name, and workers that came after the backup', () => {
    const { cert, key } = record.secrets.authorities.cluster;
    const [old, restored, early, late] = [
      member('s', 'server'),
      member('s', 'server'),
      member('a', 'worker'),
      member('b', 'worker'),
    ];
    const { notice } = verifyNotice(signNotice(record.cluster, [restored, early], key), record.cluster.id, cert);
    expect(membersUnder(notice, [old, early, late])).toEqual([restored, early]);
    expect([old, early, late].map(({ publicKey }) => belongs(notice, publicKey))).toEqual([false, true, false]);
  });
});

describe("etcd's space", () => {
  const space = (size: number, inUse: number, diskFree = 10_000): Space => {
    return { size: size * MiB, inUse: inUse * MiB, quota: 2048 * MiB, diskFree: diskFree * MiB, defragmenting: false };
  };

  test.each([
    ['a small database', space(90, 5), false],
    ['one mostly empty', space(600, 200), true],
    ['one mostly used', space(600, 400), false],
    ['one near its quota', space(1800, 1500), true],
    ['one with no disk for the copy', space(600, 200, 100), false],
  ])('%s is defragmented: %#', (_, given, wanted) => {
    expect(needsDefragmenting(given, 'none')).toBe(wanted);
  });

  test('that is truly full is neither defragmented over and over nor declared free', () => {
    expect([needsDefragmenting(space(2048, 2000), 'standing'), hasRoom(space(2048, 2000))]).toEqual([false, false]);
    expect(hasRoom(space(200, 200))).toBe(true);
  });
});
