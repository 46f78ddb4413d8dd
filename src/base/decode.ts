import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';

/** UTF-8, or the UTF-16 that a byte order mark at the start of `head` names. It throws at a bad byte, if `fatal`. */
export function decoderFor(head: Uint8Array, options: { readonly fatal: boolean }): InstanceType<typeof TextDecoder> {
  return new TextDecoder(getBOMEncoding(head) ?? 'utf-8', options);
}
