import { BadInput } from '../../base/errors.ts';
import { inputName, readInputBytes } from '../../base/input.ts';

/** The bytes that a new backup's key is derived from, then those that an existing one's may have been. */
export type Passphrase = readonly [Buffer, ...Buffer[]];

/** What windows-1252 makes of the bytes 0x80 to 0x9f. */
const WINDOWS_1252 = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ';

export async function readPassphrase(path: string): Promise<Passphrase> {
  const name = inputName(path);
  const bytes = await readInputBytes(path, 4096);
  const passphrase = passphraseOf(bytes);
  if (passphrase.some(({ length }) => length === 0)) {
    throw new BadInput(`${name} holds no passphrase`);
  }
  return passphrase;
}

/** The bytes of the file, less the ASCII space around them. A file with a byte order mark gives those of its text. */
export function passphraseOf(bytes: Buffer): Passphrase {
  const own = Buffer.from(bytes.toString('latin1').replace(/^[\t-\r ]+|[\t-\r ]+$/g, ''), 'latin1');
  const earlier = new Set(
    textsOfFirstRelease(bytes).map((text) =>
      text
        .replace(/\r+\n?/g, '\n')
        .trim()
        .normalize(),
    ),
  );
  const texts = [...earlier].map((text) => Buffer.from(text));
  const first = (/^(efbbbf|fffe|feff)/.test(bytes.toString('hex', 0, 3)) && texts[0]) || own;
  return [first, ...texts.filter((reading) => !reading.equals(first))];
}

/** Release 0.1 took the file for text, and guessed its encoding. Its backups open only by the very same guess. */
function textsOfFirstRelease(bytes: Buffer): string[] {
  const [first, second, third, fourth] = bytes;
  const isLittle = (first === 0xff && second === 0xfe) || (first && second === 0 && third && fourth === 0);
  const isBig = (first === 0xfe && second === 0xff) || (first === 0 && second && third === 0 && fourth);
  const encoding = (isLittle && 'utf-16le') || (isBig && 'utf-16be') || 'utf-8';
  try {
    return [new TextDecoder(encoding, { fatal: true }).decode(bytes)];
  } catch {
    // It then asked for windows-1252, for which some versions of Node, such as 20.20, give Latin-1.
    const latin1 = bytes.toString('latin1');
    return [latin1, latin1.replace(/[\x80-\x9f]/g, (byte) => WINDOWS_1252.charAt(byte.charCodeAt(0) - 0x80))];
  }
}
