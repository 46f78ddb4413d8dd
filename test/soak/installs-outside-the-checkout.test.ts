import { cp, mkdir, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { runCommand } from '../../src/base/command.ts';
import { MINUTE } from '../../src/base/time.ts';
import { packageRoot } from '../../src/lab/layout.ts';
import { eventually } from '../support/eventually.ts';
import { TestLab } from '../support/lab.ts';

const lab = new TestLab();
const node = lab.node('blank1');
const patient = { timeout: 4 * MINUTE };
let scratch: string;
let repository: string;

async function installGlobally(source: string, into: string): Promise<string> {
  const prefix = join(scratch, into);
  await runCommand(['npm', 'install', '--global', '--prefix', prefix, source], { ...patient, cwd: scratch });
  return prefix;
}

async function labUpWith(launcher: string): Promise<void> {
  await runCommand([launcher, 'lab', 'up', '--name', lab.files.name, '--servers=0', '--blank=1'], patient);
}

beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'holdfast-install-'));
  repository = join(scratch, 'repository');
  const filter = (path: string): boolean => !['.git', '.cache', 'node_modules'].includes(basename(path));
  await cp(packageRoot(), repository, { recursive: true, filter });
  const commit = 'git init; git add --all; git -c user.name=test -c user.email=test@localhost commit --message=test';
  await runCommand(['sh', '-ec', commit], { cwd: repository });
});
afterEach(() => lab.down());
afterAll(() => rm(scratch, { recursive: true, force: true }));

test('the package that npm packs has its licences and schema, and brings up a lab', async () => {
  const packed = await runCommand(['npm', 'pack', '--silent', '--pack-destination', scratch], patient);
  const prefix = await installGlobally(join(scratch, packed.trim()), 'from-package');
  const shipped = (path: string): Promise<string> => readFile(join(prefix, 'lib/node_modules/holdfast', path), 'utf8');
  expect(await shipped('LICENSE')).toContain('Apache License');
  expect(await shipped('dist/LICENSES.txt')).toMatch(/^commander \d/m);
  expect(JSON.parse(await shipped('dist/config.schema.json'))).toMatchObject({
    additionalProperties: false,
    properties: { network: { enum: ['builtin', 'none'] } },
  });
  await labUpWith(join(prefix, 'bin/holdfast'));
  expect(await node.run('holdfast --help')).toContain('Usage: holdfast');
});

test('an install from a git URL builds itself, and brings up a lab', async () => {
  const prefix = await installGlobally(`git+file://${repository}`, 'from-git');
  await labUpWith(join(prefix, 'bin/holdfast'));
  expect(await node.run('holdfast --help')).toContain('Usage: holdfast');
});

test('the tarball makes a server of a host with no Node, which then needs the tarball no more', async () => {
  const tarball = (await runCommand([process.execPath, 'scripts/tarball.mjs', scratch], patient)).trim();
  const unpacked = join(scratch, 'unpacked');
  await mkdir(unpacked);
  await runCommand(['tar', '--extract', '--strip-components=1', '--file', tarball, '--directory', unpacked]);
  await labUpWith(join(unpacked, 'holdfast'));
  await node.run(`
    umount /usr/local/bin/node
    rm -f /usr/local/bin/node /usr/bin/node /usr/local/bin/holdfast
    mkdir /root/download
    tar --extract --strip-components=1 --file ${await lab.share(tarball)} --directory /root/download
    /root/download/holdfast init
    rm -r /root/download
    systemctl restart holdfast holdfast-balancer
  `);
  const status = () => node.run('/var/lib/holdfast/releases/current/bin/holdfast status');
  expect(await eventually(status)).toContain('kubelet');
});
