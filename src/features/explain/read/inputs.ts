import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { decoderFor } from '../../../base/decode.ts';
import { BadInput, codeOf, fileReasonOf, tolerate } from '../../../base/errors.ts';
import { listFolder } from '../../../base/files.ts';
import { inputName, MiB, TooLarge } from '../../../base/input.ts';
import { ByteReader } from './bytes.ts';

const CHUNK = 256 * 1024;
const MOST_FILES = 100_000;
const MOST_NESTING = 4;
const EXPANDED_LIMIT: number = 4096 * MiB;
/** Real logs shrink by 10 to 50 times. Far more than that is a bomb, and need not be read to the limit to be known. */
const RATIO_LIMIT = 250;
const RATIO_APPLIES_FROM = 64 * MiB;

export interface InputSink {
  /** Takes one file's text as UTF-8. */
  text(name: string, chunks: AsyncIterable<Buffer>): Promise<void>;
  skip(what: string, reason: string): void;
}

const UNPACK = 'unpack it first';
const OTHER_FORMATS: readonly (readonly [string, string])[] = [
  ['LPKSHHRH', 'it is a binary journal; pipe in the output of "journalctl --file FILE"'],
  ['PK\x03\x04', `it is a zip archive; ${UNPACK}`],
  ['\xfd7zXZ', `it is compressed with xz; ${UNPACK}`],
  ['\x28\xb5\x2f\xfd', `it is compressed with zstd; ${UNPACK}`],
  ['BZh9', `it is compressed with bzip2; ${UNPACK}`],
];
const REASONS: Readonly<Record<string, string>> = {
  Z_BUF_ERROR: 'the archive is cut short',
  Z_DATA_ERROR: 'the archive is damaged',
};

function looksBinary(head: string): boolean {
  // A power cut leaves a run of zero bytes in a text log.
  const rest = head.replace(/\0{16,}/g, '');
  const controls = rest.replace(/[^\p{Cc}]|[\s\x80-\x9f]/gu, '').replaceAll('\x1b', '').length;
  return rest === '' || controls > Math.max(2, rest.length / 40);
}

async function* asUtf8(reader: ByteReader, head: Buffer): AsyncGenerator<Buffer> {
  const decoder = decoderFor(head, { fatal: false });
  // Decoding all of a log costs 2 to 4 s for each GB. Only lines that matter are decoded, which replaces bad bytes too.
  const isPlain = decoder.encoding === 'utf-8' && !head.subarray(0, 3).equals(Buffer.from('\ufeff'));
  for await (const chunk of reader.rest()) {
    yield isPlain ? chunk : Buffer.from(decoder.decode(chunk, { stream: true }));
  }
}

/** Walks files, folders, archives and standard input, and hands each text in them to the sink. */
export class InputWalker {
  readonly #sink: InputSink;
  readonly #chosenLimit: number | undefined;
  /** By device and inode: /var/log/containers links to files that /var/log/pods also holds, and links can loop. */
  readonly #visited = new Set<string>();
  #files = 0;
  #unpacking = 0;
  #packed = 0;
  #expanded = 0;

  /** A limit of the user's own also lifts the limit on the ratio. */
  constructor(sink: InputSink, expandedLimit?: number) {
    this.#sink = sink;
    this.#chosenLimit = expandedLimit;
  }

  /** Reads a path that the user named. Unlike a file found inside a folder, it must exist. */
  async read(path: string): Promise<void> {
    try {
      await (path === '-' ? this.#stream(inputName(path), process.stdin, 0) : this.#path(path));
    } catch (cause) {
      throw cause instanceof BadInput ? cause : new BadInput(`cannot read ${path}: ${reasonOf(cause)}`, { cause });
    }
  }

  async #path(path: string): Promise<void> {
    const status = await stat(path, { bigint: true });
    const identity = status.ino === 0n ? path : `${status.dev}:${status.ino}`;
    if (this.#visited.has(identity)) {
      return;
    }
    this.#visited.add(identity);
    if (!status.isDirectory()) {
      const stream = createReadStream(path, { highWaterMark: CHUNK });
      await this.#stream(path, stream, 0).finally(() => stream.destroy());
      return;
    }
    for (const name of await listFolder(path)) {
      const child = join(path, name);
      await this.#skipOnError(child, async () => {
        const found = await tolerate(stat(child), 'ENOENT');
        // Reading a pipe or a device that happens to lie in a folder might never end.
        if (found?.isFile() || found?.isDirectory()) {
          await this.#path(child);
        }
      });
    }
  }

  async #skipOnError(name: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (error instanceof TooLarge) {
        throw error;
      }
      this.#sink.skip(name, reasonOf(error));
    }
  }

  async #stream(name: string, stream: AsyncIterable<Buffer>, depth: number): Promise<void> {
    if (++this.#files > MOST_FILES) {
      throw new TooLarge(`the input holds more than the limit of ${MOST_FILES} files`, { fix: 'Name fewer folders.' });
    }
    const reader = new ByteReader(stream);
    const bytes = await reader.peek(4096);
    const head = bytes.toString('latin1');
    const other = OTHER_FORMATS.find(([magic]) => head.startsWith(magic));
    if (head === '' || other) {
      this.#sink.skip(name, other?.[1] ?? 'it is empty');
    } else if (depth > MOST_NESTING) {
      this.#sink.skip(name, `it lies inside more than ${MOST_NESTING} layers of archive`);
    } else if (head.startsWith('\x1f\x8b')) {
      this.#unpacking++;
      await this.#skipOnError(name, () => this.#stream(name, this.#gunzip(name, reader), depth + 1));
      this.#unpacking--;
    } else if (head.startsWith('ustar', 257)) {
      await this.#skipOnError(name, () => this.#untar(name, reader, depth));
    } else if (looksBinary(decoderFor(bytes, { fatal: false }).decode(bytes))) {
      this.#sink.skip(name, 'it is not a text file');
    } else {
      await this.#sink.text(name, asUtf8(reader, bytes));
    }
  }

  async #untar(name: string, reader: ByteReader, depth: number): Promise<void> {
    const { tarFiles } = await import('./tar.ts');
    for await (const file of tarFiles(reader)) {
      this.#checkSize(name, file.size);
      await this.#stream(`${name}/${file.path.replace(/^\.?\//, '')}`, file.content, depth + 1);
    }
  }

  async *#gunzip(name: string, reader: ByteReader): AsyncGenerator<Buffer> {
    const outermost = this.#unpacking === 1;
    const gunzip = createGunzip({ chunkSize: CHUNK });
    // An error on either side reaches the loop below, through the destroyed stream.
    pipeline(Readable.from(reader.rest(), { highWaterMark: 1 }), gunzip, () => {});
    let counted = 0;
    for await (const chunk of gunzip as AsyncIterable<Buffer>) {
      // Bytes that an outer archive produced are already counted as expanded, and earn no allowance of their own.
      this.#packed += outermost ? gunzip.bytesWritten - counted : 0;
      counted = gunzip.bytesWritten;
      this.#expanded += chunk.length;
      this.#checkSize(name, this.#expanded);
      const allowed = Math.max(RATIO_APPLIES_FROM, this.#packed * RATIO_LIMIT);
      if (this.#chosenLimit === undefined && this.#expanded > allowed) {
        throw tooLarge(`${name} expands to more than the limit of ${RATIO_LIMIT} times its size`);
      }
      yield chunk;
    }
  }

  #checkSize(name: string, size: number): void {
    const limit = this.#chosenLimit ?? EXPANDED_LIMIT;
    if (size > limit) {
      throw tooLarge(`${name} expands past the limit of ${limit / MiB} MiB`);
    }
  }
}

function tooLarge(message: string): TooLarge {
  return new TooLarge(message, { fix: 'If you trust it, set a limit of your own with --max-expanded MIB.' });
}

function reasonOf(error: unknown): string {
  return REASONS[codeOf(error) ?? ''] ?? fileReasonOf(error);
}
