import { type ChildProcess, spawn } from 'node:child_process';
import { mkdir } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Duplex } from 'node:stream';
import { runCommand, tryCommand } from '../../base/command.ts';
import { Failure } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { waitFor } from '../../base/retry.ts';
import { SECOND } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';
import { resolverOf } from '../addresses.ts';
import { inCgroups } from '../cgroups.ts';
import type { Boot, Site } from '../driver.ts';
import { SHARED_IN_NODE, sharedStore } from '../layout.ts';
import bootScript from './boot.sh';
import { plugIn } from './cables.ts';
import { namespaces } from './driver.ts';

export async function boot(site: Site): Promise<Boot> {
  const disk = join(site.folder, 'var');
  const { diskMiB } = site.plan;
  const isNew = (await mkdir(disk, { recursive: true })) !== undefined;
  if (isNew && diskMiB) {
    // Mounted in the hub's own namespace, where it outlasts the node's boots.
    await runCommand(['mount', '-t', 'tmpfs', '-o', `size=${diskMiB}m,mode=755`, 'disk', disk]);
  }
  const child = start(site);
  // The kernel reports a reboot inside a pid namespace as SIGHUP, and a power-off as SIGINT.
  return { child, bringUp: () => bringUp(site, child), isRebooting: () => child.signalCode === 'SIGHUP' };
}

function start({ lab, plan, wiring, folder, cgroups }: Site): ChildProcess {
  const hierarchies = cgroups
    .filter(({ mount }) => mount !== '/sys/fs/cgroup')
    .map(({ mount, controllers }) => `${relative('/sys/fs/cgroup', mount)}:${controllers}`);
  // On v2 the node's top cgroup must hold no process, so unshare, which stays outside, does not enter it.
  const enter = inCgroups(
    cgroups.map((each) => each.folder),
    ['unshare', '--cgroup', '/bin/sh', '-c', bootScript, 'boot'],
  );
  const kinds = ['--mount', '--uts', '--ipc', '--net', '--pid'];
  // The kernel ends a whole pid namespace with its first process, so no program sees another die.
  return spawn('setpriv', ['--pdeathsig', 'KILL', 'unshare', ...kinds, '--kill-child', ...enter], {
    stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    env: {
      PATH: process.env.PATH,
      NAME: wiring.name,
      FOLDER: folder,
      SHARED: lab.shared,
      SHARED_AT: SHARED_IN_NODE,
      STORE: sharedStore(),
      STORE_AT: paths.sharedStore,
      RESOLVER: resolverOf(plan),
      NODE_BINARY: process.execPath,
      CGROUPS: hierarchies.join(' '),
    },
  });
}

async function bringUp({ wiring, folder }: Site, child: ChildProcess): Promise<number> {
  const channel = child.stdio[3] as Duplex;
  // A script that fails closes the channel; its exit tells the story.
  channel.on('error', () => {});
  const pid = Number(await new Promise((resolve) => channel.once('data', resolve)));
  await plugIn(wiring, pid);
  channel.end('\n');
  await waitFor({ what: `systemd on ${wiring.name}`, timeout: 60 * SECOND, interval: 20 }, async () => {
    if (child.exitCode !== null || child.signalCode !== null) {
      throw new Failure(`${wiring.name} ended while it booted`);
    }
    // Until the script has changed its root, this path leads to the host's files.
    const socket = `/proc/${pid}/root/run/dbus/system_bus_socket`;
    return (await exists(`/proc/${pid}/root/run/lab/boot_id`)) && exists(socket);
  });
  // Units of holdfast's may take long to start, or never do. The machine is up without them.
  await tryCommand(await namespaces.enter(folder, pid, ['systemctl', 'start', 'systemd-logind.service']));
  return pid;
}
