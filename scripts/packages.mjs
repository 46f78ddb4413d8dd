// npm run packages [-- --output FOLDER --mirror URL]: writes a .deb and an .rpm, for this machine's architecture.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { writeDeb } from '../packaging/deb.mjs';
import { nodeToShip } from '../packaging/node.mjs';
import { writeRpm } from '../packaging/rpm.mjs';
import { layOutSystem } from '../packaging/tree.mjs';
import { build, installLibraries, installPackages } from './setup.mjs';

const { values } = parseArgs({ options: { output: { type: 'string', default: '.' }, mirror: { type: 'string' } } });

installLibraries();
installPackages(['dpkg-dev', 'rpm']);
build();

const folder = resolve(values.output);
mkdirSync(folder, { recursive: true });
const scratch = mkdtempSync(join(tmpdir(), 'holdfast-packages-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
// What is made from here on is for every user of another host.
process.umask(0o022);

const root = join(scratch, 'debian/holdfast');
await layOutSystem(root, await nodeToShip(join(scratch, 'store'), values.mirror));
// The .deb comes last, since it adds files of its own to the tree.
console.log(writeRpm({ root, scratch, folder }));
console.log(writeDeb({ root, scratch, folder }));
