import { BadInput } from './errors.ts';

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** Tells UTF-16 from UTF-8 by the byte order mark or, without one, by where the zero bytes of ASCII text fall. */
export function detectEncoding(head: Uint8Array): Encoding {
  const [first, second, third, fourth] = head;
  if ((first === 0xff && second === 0xfe) || (first && second === 0 && third && fourth === 0)) {
    return 'utf-16le';
  }
  if ((first === 0xfe && second === 0xff) || (first === 0 && second && third === 0 && fourth)) {
    return 'utf-16be';
  }
  return 'utf-8';
}

/** The text of a file however an editor saved it: no byte order mark, and "\n" at each line's end. */
export function decodeText(bytes: Uint8Array, name: string): string {
  let text: string;
  try {
    text = new TextDecoder(detectEncoding(bytes), { fatal: true }).decode(bytes);
  } catch {
    // Not Unicode. Windows editors' "ANSI" is the one other encoding that people save by accident.
    text = new TextDecoder('windows-1252').decode(bytes);
  }
  if (text.includes('\0')) {
    throw new BadInput(`${name} is not a text file`, { fix: 'Check the path, or save the file as UTF-8.' });
  }
  return text.replace(/^\uFEFF+/, '').replace(/\r+\n?/g, '\n');
}

/** Shows control and direction characters as escapes, so that outside text cannot drive a terminal. */
export function printable(text: string): string {
  return text.replace(
    /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/** The first few of what may be many: "a, b, c and 4 more". */
export function someOf(items: readonly string[], most = 3): string {
  const rest = items.length - most;
  return items.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

/** Orders by code unit, so that the order is the same in every locale. */
export function compareText(first: string, second: string): number {
  return first < second ? -1 : Number(first > second);
}
