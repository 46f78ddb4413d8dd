import { randomBytes } from 'node:crypto';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { create } from 'tar';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { BadInput } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';
import { clusterSettingsOf, configSchema } from '../../model/config/schema.ts';
import { newServerSecrets } from '../../runtime/pki/authorities.ts';
import { PINNED } from '../../runtime/store/catalogue.ts';
import { sha256OfFile } from '../components/checksum.ts';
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

  test('opens with its passphrase, and with no other', async () => {
    await writeFile(at('passphrase'), 'caf\u00e9 au lait\r\n');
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

  test("of a later release opens with the cluster's new fields, unless its format is later too", async () => {
    const cluster = { ...record.cluster, later: 1 };
    await mkdir(at('newer'));
    await writeFile(at(`newer/${SNAPSHOT}`), snapshot);
    const openAs = async (format: number): Promise<BackupRecord> => {
      await writeFile(at('newer/backup.json'), JSON.stringify({ ...record, cluster, format, later: 2 }));
      await create({ cwd: at('newer'), file: at('newer.tgz'), gzip: true }, ['backup.json', SNAPSHOT]);
      return open('newer.tgz');
    };
    expect(await openAs(1)).toEqual({ ...record, cluster, later: 2 });
    await expect(openAs(2)).rejects.toThrow('has format 2');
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
