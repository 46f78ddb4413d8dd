import { createReadStream } from 'node:fs';
import { BadInput, fileReasonOf } from '../../base/errors.ts';
import { inputName, readLimited } from '../../base/input.ts';
import { detectEncoding } from '../../base/text.ts';

/** The bytes that a new backup's key is derived from, then those that an existing one's may have been. */
export type Passphrase = readonly [Buffer, ...Buffer[]];

/** What windows-1252 makes of the bytes 0x80 to 0x9f. */
const WINDOWS_1252 = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ';

export async function readPassphrase(path: string): Promise<Passphrase> {
  const name = inputName(path);
  const bytes = await readLimited(path === '-' ? process.stdin : createReadStream(path), 4096, name).catch(
    (cause: unknown) => {
      throw cause instanceof BadInput ? cause : new BadInput(`cannot read ${name}: ${fileReasonOf(cause)}`, { cause });
    },
  );
  const passphrase = passphraseOf(bytes);
  if (passphrase[0].length === 0) {
    throw new BadInput(`${name} holds no passphrase`);
  }
  return passphrase;
}

/** Unicode text counts however an editor saved it. Anything else counts byte for byte. */
export function passphraseOf(bytes: Buffer): Passphrase {
  const text = asUnicode(bytes);
  if (text !== undefined) {
    return [tidied(text)];
  }
  const latin1 = bytes.toString('latin1');
  const raw = Buffer.from(latin1.replace(/^[\t-\r ]+|[\t-\r ]+$/g, ''), 'latin1');
  // Release 0.1 took such a file for windows-1252, which some versions of Node read as Latin-1.
  const windows = latin1.replace(/[\x80-\x9f]/g, (byte) => WINDOWS_1252.charAt(byte.charCodeAt(0) - 0x80));
  return [raw, tidied(latin1), tidied(windows)];
}

function asUnicode(bytes: Buffer): string | undefined {
  try {
    return new TextDecoder(detectEncoding(bytes), { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

function tidied(text: string): Buffer {
  const lines = text.replace(/\r+\n?/g, '\n');
  return Buffer.from(lines.trim().normalize('NFC'));
}
