// npm run tarball [-- FOLDER]: packs holdfast with the Node that runs this script, for hosts that have none.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { create } from 'tar';
import { architecture, layOut, manifest, runningNode } from './self-contained.mjs';

const node = runningNode();
const name = `holdfast-${manifest.version}-linux-${architecture}`;
const file = resolve(process.argv[2] ?? '.', `${name}.tgz`);
const scratch = mkdtempSync(join(tmpdir(), 'holdfast-tarball-'));
try {
  layOut(join(scratch, name), node);
  await create({ file, cwd: scratch, gzip: { level: 3 }, portable: true }, [name]);
  console.log(file);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
