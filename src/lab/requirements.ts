import { findProgram } from '../base/command.ts';
import { Failure } from '../base/errors.ts';
import { driverFor } from './driver.ts';
import type { Plan } from './plan.ts';

/** The host's programs that every lab needs, each with its Debian package. */
const PACKAGES: Readonly<Record<string, string>> = {
  ip: 'iproute2',
  nft: 'nftables',
  unshare: 'util-linux',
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
  const wanted = { ...PACKAGES, ...driverFor(plan).needs, ...(plan.internet ? { slirp4netns: 'slirp4netns' } : {}) };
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
}
