// npm test [-- VITEST ARGUMENTS]: sets the machine up, then runs the unit, program and scenario tests.
import {
  fetchHelm,
  fetchSeaweed,
  installLibraries,
  installPackages,
  LAB_PACKAGES,
  onPath,
  runAsRoot,
  unpackPrograms,
} from './setup.mjs';

const peers = [
  'slirp4netns',
  'haproxy',
  'conntrack',
  'procps',
  'curl',
  'openssl',
  'git',
  'openssh-client',
  'libwrap0',
  'sudo',
  'zsh',
  'fish',
  'fonts-dejavu-core',
];
const browser = onPath('chromium') ? [] : ['chromium'];

installLibraries();
installPackages([...LAB_PACKAGES, ...peers, 'libfaketime', ...browser]);
unpackPrograms({ 'docker-registry': 'docker-registry', serf: 'serf', promtool: 'prometheus', sshd: 'openssh-server' });
fetchHelm();
fetchSeaweed();

const given = process.argv.slice(2);
const choosesProject = given.some((argument) => argument.startsWith('--project'));
const projects = choosesProject ? [] : ['--project=unit', '--project=programs', '--project=scenarios'];
runAsRoot('The lab', [process.execPath, 'node_modules/vitest/vitest.mjs', 'run', ...projects, ...given]);
