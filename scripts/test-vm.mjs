// npm run test:vm [-- VITEST ARGUMENTS]: tests one node with a stock kernel, in QEMU.
import { installLibraries, installPackages, LAB_PACKAGES, runAsRoot } from './setup.mjs';

const VM_PACKAGES = [
  'qemu-system-x86',
  'qemu-utils',
  'mmdebstrap',
  'debian-archive-keyring',
  'e2fsprogs',
  'openssh-client',
];

installLibraries();
installPackages([...LAB_PACKAGES, ...VM_PACKAGES]);
const vitest = [process.execPath, 'node_modules/vitest/vitest.mjs', 'run', '--project=vm', '--reporter=verbose'];
runAsRoot('The lab', [...vitest, ...process.argv.slice(2)]);
