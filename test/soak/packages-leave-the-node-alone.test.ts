// The packages are installed only inside the lab's node.
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { runCommand, tryCommand } from '../../src/base/command.ts';
import { MINUTE } from '../../src/base/time.ts';
import { VERSION } from '../../src/model/version.ts';
import { CURRENT_RELEASE } from '../../src/runtime/release.ts';
import { PINNED_NODE } from '../../src/runtime/store/installed.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ blank: 1 });
const node = lab.node('blank1');
const patient = { timeout: 5 * MINUTE };
const ADVICE = '/usr/bin/holdfast upgrade --self';
let scratch: string;
let builtDeb: string;
let deb: string;
let rpm: string;

const processIds = (): Promise<string> =>
  node.run('systemctl show --property=MainPID holdfast holdfast-balancer holdfast-kubelet holdfast-etcd');

/** Gives the lines that the build prints. Its mirror offers this test's own Node under the pinned one's name. */
async function buildPackages(): Promise<string[]> {
  const name = `node-v${PINNED_NODE.official}-linux-${process.arch}`;
  const pack = `mkdir -p $0/bin; cp "$1" $0/bin/node; echo from the mirror > $0/LICENSE
    tar -c $0 | gzip -1 > $0.tar.gz; sha256sum $0.tar.gz > SHASUMS256.txt`;
  await runCommand(['sh', '-ec', pack, name, process.execPath], { ...patient, cwd: scratch });
  const mirror = createServer(async ({ url = '' }, response) => {
    response.end(await readFile(join(scratch, basename(url))));
  });
  await once(mirror.listen(0, '127.0.0.1'), 'listening');
  const options = [`--output=${scratch}`, `--mirror=http://127.0.0.1:${(mirror.address() as AddressInfo).port}`];
  const building = runCommand([process.execPath, 'scripts/packages.mjs', ...options], patient);
  return (await building.finally(() => mirror.close())).split('\n');
}

beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'holdfast-packages-'));
  const lines = await buildPackages();
  const built = (ending: string): string => lines.findLast((line) => line.endsWith(ending)) ?? '';
  builtDeb = built('.deb');
  deb = await lab.share(builtDeb);
  rpm = await lab.share(built('.rpm'));
  // A lab node has the host's libraries, but no record of their packages.
  await node.run(`
    mkdir -p /var/lib/dpkg/info /var/lib/dpkg/updates
    cp ${await lab.share('/var/lib/dpkg/status')} ${await lab.share('/var/lib/dpkg/info/format')} /var/lib/dpkg
    mv /var/lib/dpkg/format /var/lib/dpkg/info
    umount /usr/local/bin/node || true
    rm -f /usr/local/bin/node /usr/bin/node /usr/local/bin/holdfast
  `);
});
afterAll(() => rm(scratch, { recursive: true, force: true }));

test('the .rpm installs a command that runs, with completion and licences, and is erased whole', async () => {
  const inRoot = 'rpm --root /var/tmp/root --nodeps';
  // Scriptlets run inside the root, and need a shell there.
  await node.run('mkdir -p /var/tmp/root/bin; cp /bin/busybox /var/tmp/root/bin/sh');
  expect(await node.run(`${inRoot} --install ${rpm}`)).toMatch(/^Nothing was started/);
  expect(await node.run('/var/tmp/root/usr/bin/holdfast --version')).toBe(VERSION);
  expect((await node.run(`rpm --query --list --package ${rpm}`)).split('\n')).toEqual(
    expect.arrayContaining([
      '/usr/share/bash-completion/completions/holdfast',
      '/usr/share/zsh/site-functions/_holdfast',
      '/usr/share/fish/vendor_completions.d/holdfast.fish',
      '/usr/share/licenses/holdfast/LICENSE',
      '/usr/share/licenses/holdfast/LICENSE.node',
    ]),
  );
  await node.write('/var/tmp/root/var/lib/holdfast/node.json', '{}');
  expect(await node.run(`${inRoot} --upgrade --replacepkgs ${rpm}`)).toContain(ADVICE);
  expect(await node.run(`${inRoot} --erase holdfast`)).toContain('still a node');
  await node.run('test ! -e /var/tmp/root/usr/lib/holdfast; test -e /var/tmp/root/var/lib/holdfast/node.json');
});

test('the .deb starts nothing, and makes a server of a host with no Node', async () => {
  expect(await node.run(`dpkg --install ${deb}`)).toContain('Nothing was started');
  expect(await node.run("systemctl list-units --all --no-legend 'holdfast*'")).toBe('');
  expect(await node.run('cat /usr/lib/holdfast/libexec/LICENSE')).toBe('from the mirror');
  const complete = 'COMP_WORDS=(holdfast upg); COMP_CWORD=1; _holdfast; echo "$COMPREPLY"';
  expect(await node.run(`. /usr/share/bash-completion/completions/holdfast; ${complete}`)).toBe('upgrade');
  await node.run('holdfast init');
  expect(await node.run('command -v holdfast')).toBe('/usr/local/bin/holdfast');
});

test('a newer package restarts nothing, and its advice puts the new release on the node', async () => {
  const before = await processIds();
  expect(before).not.toContain('MainPID=0');
  const said = await node.run(`
    cd /var/tmp
    dpkg-deb --raw-extract ${deb} newer
    sed -i 's/^Version: .*/&+1/' newer/DEBIAN/control
    echo newer > newer/usr/lib/holdfast/dist/mark.txt
    dpkg-deb -Znone --build newer newer.deb
    dpkg --install newer.deb
  `);
  expect(said).toContain(`sudo ${ADVICE}`);
  expect(await processIds()).toBe(before);
  await node.run(`test ! -e ${CURRENT_RELEASE}/dist/mark.txt; ${ADVICE} --yes`, patient);
  expect(await node.run(`cat ${CURRENT_RELEASE}/dist/mark.txt`)).toBe('newer');
});

test('a purge leaves the node running, able to restart, and with its command', async () => {
  const before = await processIds();
  expect(await node.run('dpkg --purge holdfast')).toContain('still a node');
  await node.run('test ! -e /usr/bin/holdfast; test ! -e /usr/lib/holdfast');
  expect(await processIds()).toBe(before);
  await node.run('systemctl restart holdfast holdfast-balancer');
  expect(await eventually(() => node.run('holdfast status'))).toContain('kubelet');
});

test('lintian finds no error and no warning', async () => {
  const install = "import('./scripts/setup.mjs').then((setup) => setup.installPackages(['lintian']))";
  await runCommand([process.execPath, '--eval', install], patient);
  const result = await tryCommand(['lintian', '--fail-on=error,warning', builtDeb], patient);
  expect(result).toMatchObject({ code: 0, stdout: '' });
});
