// Holdfast with a Node of its own, as the tarball and the distributions' packages hold it.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const LAUNCHER = `#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
exec "$here/libexec/node" "$here/bin/holdfast" "$@"
`;

export const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
export const architecture = process.arch === 'x64' ? 'amd64' : process.arch;

/** The Node that runs this script, with its licence. Ends this process if it would not run on another host. */
export function runningNode() {
  const program = realpathSync(process.execPath);
  const licence = ['../../LICENSE', '../../share/doc/nodejs/LICENSE', '../../share/doc/nodejs/copyright']
    .map((path) => join(program, path))
    .find(existsSync);
  if (execFileSync('ldd', [program], { encoding: 'utf8' }).includes('libnode') || !licence) {
    console.error(`error: ${program} cannot be shipped: it needs libraries of its own, or its licence is missing.`);
    console.error('Run this with an official build of Node, such as nvm installs.');
    process.exit(1);
  }
  return { program, licence };
}

/** Fills a folder, whose file `holdfast` then runs wherever the folder is put. */
export function layOut(root, node) {
  for (const part of [...manifest.files, 'LICENSE', 'README.md'].filter(existsSync)) {
    cpSync(part, join(root, part), { recursive: true });
  }
  cpSync(node.program, join(root, 'libexec/node'));
  // Not a copy, which would keep the mode: a store makes it executable.
  writeFileSync(join(root, 'libexec/LICENSE'), readFileSync(node.licence));
  writeFileSync(join(root, 'holdfast'), LAUNCHER, { mode: 0o755 });
}
