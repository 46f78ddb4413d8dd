import { Failure } from '../../base/errors.ts';
import { listMounts } from '../../base/proc.ts';
import { inCgroups, placementsOf } from '../cgroups.ts';
import type { Driver } from '../driver.ts';
import { applyAddresses } from './cables.ts';

/** Nodes that share the host's kernel, each on an overlay of its root file system. */
export const namespaces: Driver = {
  needs: { systemctl: 'systemd', 'dbus-daemon': 'dbus', iptables: 'iptables', nsenter: 'util-linux' },
  slowness: 1,
  async prepare() {
    const separate = (await listMounts()).find(({ path }) => path === '/usr' || path === '/etc');
    if (separate) {
      throw new Failure(`nodes are overlays of the root file system, and ${separate.path} is not on it here`, {
        fix: 'Add --vm, or run the lab on a machine with a single root file system.',
      });
    }
  },
  boot: async (site) => (await import('./boot.ts')).boot(site),
  applyAddresses: ({ wiring }, pid, networks) => applyAddresses(wiring, pid, networks),
  async enter(_, pid, argv) {
    const cgroups = (await placementsOf(pid)).map((placement) => placement.folder);
    const kinds = ['--mount', '--uts', '--ipc', '--net', '--pid', '--cgroup'];
    // nsenter forks, and passes no signal on.
    const tied = ['setpriv', '--pdeathsig', 'TERM', '--', ...argv];
    return inCgroups(cgroups, ['nsenter', '--target', String(pid), ...kinds, '--', ...tied]);
  },
};
