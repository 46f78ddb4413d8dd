import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { InputWalker } from './inputs.ts';

async function read(bytes: Buffer): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), 'inputs-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, 'log'), bytes);
  let result = '';
  const walker = new InputWalker({
    async text(_, chunks) {
      result = (await buffer(chunks)).toString();
    },
    skip(_, reason) {
      result = reason;
    },
  });
  await walker.read(folder);
  return result;
}

// Longer than one chunk, so that some character is cut between two.
const TEXT = 'é€😀 x\n'.repeat(50_000);

test.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a mark', Buffer.from(`\ufeff${TEXT}`)],
  ['UTF-16', Buffer.from(`\ufeff${TEXT}`, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16()],
])('%s reads as its text', async (_, bytes) => {
  expect((await read(bytes)) === TEXT).toBe(true);
});

test('a bad byte is replaced, and spoils nothing else', async () => {
  expect(await read(Buffer.concat([Buffer.from('é '), Buffer.of(0xff), Buffer.from(' é')]))).toBe('é \ufffd é');
});

test('UTF-16 without a mark is not guessed at', async () => {
  expect(await read(Buffer.from('a line of a log', 'utf16le'))).toBe('it is not a text file');
});
