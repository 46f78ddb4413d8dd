import { Header, Pax } from 'tar';
import { MiB } from '../../../base/input.ts';
import type { ByteReader } from './bytes.ts';

const BLOCK = 512;

export interface TarFile {
  readonly path: string;
  readonly size: number;
  /** What is left unread is skipped when the next file is asked for. */
  readonly content: AsyncIterable<Buffer>;
}

/** The regular files of a tar stream. Nothing is written to disk, so paths and links in it can do no harm. */
export async function* tarFiles(reader: ByteReader): AsyncGenerator<TarFile> {
  let longName: string | undefined;
  for (let block = await reader.read(BLOCK); block.length > 0; block = await reader.read(BLOCK)) {
    const header = new Header(block);
    if (header.nullBlock) {
      return;
    }
    if (!header.cksumValid) {
      throw new Error('the archive is damaged');
    }
    const size = header.size ?? 0;
    let left = size;
    const content = async function* (): AsyncGenerator<Buffer> {
      while (left > 0) {
        const piece = await reader.next(left);
        if (piece.length === 0) {
          throw new Error('the archive is cut short');
        }
        left -= piece.length;
        yield piece;
      }
    };
    if ((header.type === 'NextFileHasLongPath' || header.type === 'ExtendedHeader') && size < MiB) {
      const text = (await reader.read(size)).toString();
      longName = header.type === 'ExtendedHeader' ? Pax.parse(text).path : text.split('\0')[0];
      left = 0;
    } else {
      if (header.type === 'File' || header.type === 'OldFile') {
        yield { path: longName ?? header.path ?? '', size, content: content() };
      }
      longName = undefined;
    }
    for await (const _skipped of content()) {
      // The next header lies beyond these bytes.
    }
    await reader.read(-size & (BLOCK - 1));
  }
}
