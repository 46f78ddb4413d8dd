import { createHash } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { codeOf, messageOf } from '../../../base/errors.ts';
import { BadField, FILE_LIMIT, type FieldPath } from '../resources/fields.ts';

export interface IgnitionContents {
  readonly source?: string | undefined;
  readonly compression?: string | undefined;
  readonly verification?: { readonly hash?: string | undefined } | undefined;
}

function percentDecode(text: string, at: FieldPath): Buffer {
  const broken = /%(?![0-9a-f]{2})/i.exec(text);
  if (broken) {
    throw new BadField(
      at,
      `is a broken data URL: the "%" at character ${broken.index + 1} of its data needs two hex digits`,
    );
  }
  // One character for each byte, so that escapes and literal UTF-8 can be mixed. A plus is not a space.
  const bytes = Buffer.from(text).toString('latin1');
  return Buffer.from(
    bytes.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16))),
    'latin1',
  );
}

/** The bytes of an RFC 2397 URL. An error never quotes the data, which may be a secret. */
export function decodeDataUrl(url: string, at: FieldPath): Buffer {
  const scheme = /^\s*([a-z][a-z0-9+.-]{0,15}):/i.exec(url)?.[1]?.toLowerCase();
  if (scheme !== 'data') {
    const found = scheme ? `holdfast does not fetch from ${scheme} URLs` : 'is not a data URL';
    throw new BadField(at, `${found}; put the content in the manifest, as data:;base64,...`);
  }
  const comma = url.indexOf(',');
  if (comma === -1) {
    throw new BadField(at, 'is a broken data URL: there is no comma before the data');
  }
  const data = percentDecode(url.slice(comma + 1), at);
  if (!/;\s*base64\s*$/i.test(url.slice(0, comma))) {
    return data;
  }
  // Base64 is often pasted with its line breaks. Buffer.from would skip any other damage without a word.
  const text = data.toString('latin1').replace(/\s+/g, '');
  if (!/^[A-Za-z0-9+/]*={0,2}$/.test(text) || text.replace(/={1,2}$/, '').length % 4 === 1) {
    throw new BadField(at, 'is a broken data URL: its data is not valid base64');
  }
  return Buffer.from(text, 'base64');
}

/** The bytes of an Ignition file. No source means an empty file. */
export function decodeContents({ source, compression, verification }: IgnitionContents, at: FieldPath): Buffer {
  const tooLarge = (): BadField =>
    new BadField([...at, 'source'], `expands past the limit of ${FILE_LIMIT / 1024} KiB for one file`);
  let bytes = source === undefined ? Buffer.alloc(0) : decodeDataUrl(source, [...at, 'source']);
  if (compression !== undefined && compression !== 'gzip') {
    throw new BadField([...at, 'compression'], `"${compression}" is not known; only gzip is`);
  }
  if (compression && bytes.length > 0) {
    try {
      bytes = gunzipSync(bytes, { maxOutputLength: FILE_LIMIT });
    } catch (error) {
      throw codeOf(error) === 'ERR_BUFFER_TOO_LARGE'
        ? tooLarge()
        : new BadField([...at, 'source'], `is not valid gzip data: ${messageOf(error)}`);
    }
  }
  if (bytes.length > FILE_LIMIT) {
    throw tooLarge();
  }
  if (verification?.hash !== undefined) {
    const [, algorithm, digest] = /^(sha256|sha512)-([0-9a-f]+)$/.exec(verification.hash.toLowerCase()) ?? [];
    if (!algorithm || createHash(algorithm).update(bytes).digest('hex') !== digest) {
      throw new BadField([...at, 'verification', 'hash'], 'is not the sha256 or sha512 of the content');
    }
  }
  return bytes;
}
