// The files that both packages install.
import { execFileSync } from 'node:child_process';
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { layOut } from '../scripts/self-contained.mjs';
import { manualPage } from './manual-page.mjs';

export const PROGRAM = 'usr/lib/holdfast';
export const DOCS = 'usr/share/doc/holdfast';

/** Writes a file and its folders. A name that ends in .gz is compressed, as hard as Debian's policy asks. */
export function put(path, text, mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, path.endsWith('.gz') ? gzipSync(text, { level: 9 }) : text, { mode });
}

export async function layOutSystem(root, node) {
  const program = join(root, PROGRAM);
  layOut(program, node);
  mkdirSync(join(root, DOCS), { recursive: true });
  for (const part of ['README.md', 'CHANGELOG.md', 'docs', 'examples', 'monitoring']) {
    renameSync(join(program, part), join(root, DOCS, part));
  }
  mkdirSync(join(root, 'usr/bin'));
  symlinkSync('../lib/holdfast/holdfast', join(root, 'usr/bin/holdfast'));

  const completion = (shell) => execFileSync(join(root, 'usr/bin/holdfast'), ['completion', shell]);
  put(join(root, 'usr/share/bash-completion/completions/holdfast'), completion('bash'));
  put(join(root, 'usr/share/zsh/vendor-completions/_holdfast'), completion('zsh'));
  put(join(root, 'usr/share/fish/vendor_completions.d/holdfast.fish'), completion('fish'));
  put(join(root, 'usr/share/man/man1/holdfast.1.gz'), await manualPage());
  // Copies keep the modes of the checkout, whatever its owner's umask was.
  execFileSync('chmod', ['-R', 'u=rwX,go=rX,a-s', root]);
}
