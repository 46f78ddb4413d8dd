import { findProgram } from '../base/command.ts';
import { Failure } from '../base/errors.ts';
import { listMounts } from '../base/proc.ts';
import type { Plan } from './plan.ts';

/** The host's programs that nodes are made of, each with its Debian package. */
const PACKAGES: Readonly<Record<string, string>> = {
  systemctl: 'systemd',
  'dbus-daemon': 'dbus',
  ip: 'iproute2',
  nft: 'nftables',
  iptables: 'iptables',
  unshare: 'util-linux',
  nsenter: 'util-linux',
  setpriv: 'util-linux',
};

export function requireRoot(): void {
  if (process.platform !== 'linux') {
    throw new Failure('the lab needs Linux', { fix: 'Run it in a Linux virtual machine.' });
  }
  if (process.getuid?.() !== 0) {
    throw new Failure('the lab needs root, to make namespaces and cgroups', { fix: 'Run it again with sudo.' });
  }
}

/** Names everything that this host lacks for the plan, at once. */
export async function checkRequirements(plan: Plan): Promise<void> {
  const wanted = { ...PACKAGES, ...(plan.internet ? { slirp4netns: 'slirp4netns' } : {}) };
  const missing = new Map<string, string>();
  for (const [program, from] of Object.entries(wanted)) {
    if (!(await findProgram(program))) {
      missing.set(program, from);
    }
  }
  if (missing.size > 0) {
    throw new Failure(`the lab needs ${[...missing.keys()].join(', ')}`, {
      fix: `On Debian or Ubuntu: sudo apt-get install ${[...new Set(missing.values())].join(' ')}`,
    });
  }
  const separate = (await listMounts()).find(({ path }) => path === '/usr' || path === '/etc');
  if (separate) {
    throw new Failure(`nodes are overlays of the root file system, and ${separate.path} is not on it here`, {
      fix: 'Run the lab in a virtual machine with a single root file system.',
    });
  }
}
