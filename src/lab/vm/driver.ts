import { runCommand } from '../../base/command.ts';
import { Failure } from '../../base/errors.ts';
import { MINUTE } from '../../base/time.ts';
import type { Driver } from '../driver.ts';
import { writeNetworkFiles } from './network-files.ts';
import { sshCommand } from './ssh.ts';

/** Nodes in QEMU: Debian 13, with its own kernel and boot loader. */
export const vm: Driver = {
  needs: {
    'qemu-system-x86_64': 'qemu-system-x86',
    'qemu-img': 'qemu-utils',
    mmdebstrap: 'mmdebstrap',
    'mkfs.ext4': 'e2fsprogs',
    ssh: 'openssh-client',
  },
  slowness: 12,
  async prepare(progress) {
    if (process.arch !== 'x64') {
      throw new Failure('the lab makes VMs only on amd64', { fix: 'Leave out --vm.' });
    }
    await (await import('./image.ts')).provideImage(progress);
  },
  boot: async (site) => (await import('./boot.ts')).boot(site),
  async applyAddresses(site) {
    await writeNetworkFiles(site);
    await runCommand(sshCommand(site.folder, ['networkctl', 'reload']), { timeout: 5 * MINUTE });
  },
  enter: async (folder, _, argv, hasTerminal) => sshCommand(folder, argv, hasTerminal),
};
