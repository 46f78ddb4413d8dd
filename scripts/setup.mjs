// What "npm start", "npm test", "npm run bench" and "npm run soak" need on a machine that has only Node and npm.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const tools = join(root, '.cache/tools');
const isRoot = process.getuid?.() === 0;

process.chdir(root);
process.env.PATH = `${process.env.PATH}:/usr/local/sbin:/usr/sbin:/sbin:${tools}/usr/bin:${tools}/usr/sbin`;

/** What lab nodes are made of. */
export const LAB_PACKAGES = ['systemd', 'dbus', 'iproute2', 'nftables', 'iptables', 'libseccomp2', 'busybox-static'];

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

function attempt([program, ...args], options = {}) {
  const { status, error } = spawnSync(program, args, { stdio: 'inherit', ...options });
  if (error) {
    fail(`cannot run ${program}: ${error.message}`);
  }
  return status ?? 1;
}

/** Runs a command, and ends this process if it fails. */
export function run(argv, options) {
  const status = attempt(argv, options);
  if (status !== 0) {
    process.exit(status);
  }
}

export function onPath(program) {
  return process.env.PATH.split(':').some((folder) => existsSync(join(folder, program)));
}

/** sudo drops PATH, where nvm's node and micromamba are, and the proxy settings that downloads need. */
function withSudo(argv) {
  const kept = /^(PATH|CI|NO_COLOR|HOLDFAST_.*|(https?|no)_proxy|NODE_EXTRA_CA_CERTS)$/i;
  const names = Object.keys(process.env).filter((name) => kept.test(name) && name !== 'PATH');
  const preserve = names.length > 0 ? [`--preserve-env=${names.join(',')}`] : [];
  return isRoot ? argv : ['sudo', ...preserve, 'env', `PATH=${process.env.PATH}`, ...argv];
}

/** Runs a command as root, and hands what it wrote in the checkout back to the user. */
export function runAsRoot(why, argv) {
  if (!isRoot) {
    console.error(`${why} needs root, so sudo may ask for your password.`);
  }
  const status = attempt(withSudo(argv));
  if (!isRoot) {
    const written = ['dist', '.cache', 'node_modules/.vite', 'node_modules/.vite-temp'].filter(existsSync);
    attempt(withSudo(['chown', '-R', `${process.getuid()}:${process.getgid()}`, ...written]));
  }
  if (status !== 0) {
    process.exit(status);
  }
}

export function installLibraries() {
  if (!existsSync('node_modules/.bin/vitest')) {
    run(['npm', 'ci', '--include=dev']);
  }
}

let listsAreFresh = false;

function refreshLists() {
  if (!listsAreFresh) {
    // A broken third-party source fails the update, though the lists that matter did arrive.
    attempt(withSudo(['apt-get', 'update', '--quiet']));
    listsAreFresh = true;
  }
}

function isInstalled(name) {
  const { stdout } = spawnSync('dpkg-query', ['--status', name], { encoding: 'utf8' });
  return /^Status: \w+ ok installed$/m.test(stdout ?? '');
}

export function installPackages(names) {
  if (process.platform !== 'linux') {
    fail('the lab needs Linux. Run this in a Linux virtual machine.');
  }
  if (!onPath('apt-get')) {
    console.error(`This is not Debian or Ubuntu. Install the equivalents of these yourself: ${names.join(' ')}`);
    return;
  }
  const missing = names.filter((name) => !isInstalled(name));
  if (missing.length > 0) {
    console.error(`About to install these system packages with apt-get: ${missing.join(' ')}`);
    refreshLists();
    const install = ['apt-get', 'install', '--yes', '--quiet', '--no-install-recommends', ...missing];
    run(withSudo(['env', 'DEBIAN_FRONTEND=noninteractive', ...install]));
  }
}

/** Takes programs out of packages that would start a server on this machine if they were installed. */
export function unpackPrograms(packageOf) {
  const missing = Object.entries(packageOf).flatMap(([program, name]) => (onPath(program) ? [] : [name]));
  if (missing.length > 0 && onPath('apt-get')) {
    console.error(`Unpacking into .cache/tools, without installing: ${missing.join(' ')}`);
    const downloads = join(tools, 'downloads');
    mkdirSync(downloads, { recursive: true });
    refreshLists();
    run(['apt-get', 'download', '--quiet', ...missing], { cwd: downloads });
    for (const file of readdirSync(downloads)) {
      run(['dpkg-deb', '--extract', join(downloads, file), tools]);
    }
    rmSync(downloads, { recursive: true });
  }
}

function takeFromConda(name, program) {
  const prefix = join(tools, program);
  mkdirSync(join(tools, 'usr/bin'), { recursive: true });
  rmSync(prefix, { recursive: true, force: true });
  const how = ['--yes', '--quiet', '--no-deps', '--override-channels', '--channel', 'conda-forge'];
  run(['micromamba', 'create', '--prefix', prefix, ...how, name]);
  renameSync(join(prefix, 'bin', program), join(tools, 'usr/bin', program));
}

/** The S3 server that backups are tested against. Debian has no package of it. */
export function fetchSeaweed() {
  if (!onPath('weed') && onPath('micromamba')) {
    console.error('Fetching SeaweedFS into .cache/tools');
    takeFromConda('seaweedfs', 'weed');
  } else if (!onPath('weed')) {
    console.error('The tests of backups to S3 will fail without "weed". Install SeaweedFS, or micromamba.');
  }
}

/** Debian has no package of Helm. */
export function fetchHelm() {
  if (onPath('helm')) {
    return;
  }
  console.error('Fetching Helm into .cache/tools');
  const prefix = join(tools, 'helm');
  mkdirSync(join(tools, 'usr/bin'), { recursive: true });
  rmSync(prefix, { recursive: true, force: true });
  if (onPath('micromamba')) {
    takeFromConda('kubernetes-helm', 'helm');
    return;
  }
  const platform = `linux-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const archive = `helm-v3.19.0-${platform}.tar.gz`;
  const urls = [archive, `${archive}.sha256sum`].map((file) => `https://get.helm.sh/${file}`);
  mkdirSync(prefix);
  run(['curl', '--fail', '--location', '--remote-name-all', ...urls], { cwd: prefix });
  run(['sha256sum', '--check', `${archive}.sha256sum`], { cwd: prefix });
  run(['tar', '--extract', '--file', archive], { cwd: prefix });
  renameSync(join(prefix, platform, 'helm'), join(tools, 'usr/bin/helm'));
}

export function build() {
  run([process.execPath, 'scripts/build.mjs']);
}
