import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { open, readFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { SYSTEM_PATH } from '../base/command.ts';
import { Failure } from '../base/errors.ts';
import { exists } from '../base/files.ts';
import { cgroupsFile, inCgroups, newCgroupName } from './cgroups.ts';
import { type Lab, labsHome } from './layout.ts';
import { describeLab } from './protocol.ts';

/** Starts a process that outlives this one and writes to the lab's log, and waits for its sign of life. */
async function startDetached(
  lab: Lab,
  [program = '', ...args]: readonly string[],
  channel: 'ipc' | 'pipe',
  ready: (child: ChildProcess) => Promise<unknown>,
): Promise<void> {
  const log = await open(lab.log, 'a', 0o600);
  try {
    const child = spawn(program, args, {
      cwd: '/',
      detached: true,
      stdio: ['ignore', log.fd, log.fd, channel],
      env: { PATH: SYSTEM_PATH, HOLDFAST_LAB_HOME: labsHome() },
    });
    const started = await Promise.race([ready(child).then(() => true), once(child, 'exit').then(() => false)]);
    if (!started) {
      throw new Failure(`the lab did not start: ${(await readFile(lab.log, 'utf8')).trim()}`);
    }
    child.unref();
  } finally {
    await log.close();
  }
}

/**
 * With cgroup v2, a cgroup that has processes cannot hand controllers down, and the caller's has the caller.
 * systemd gives the hub a scope of its own, and removes it when the lab's last process ends.
 */
async function ownScope(lab: Lab): Promise<string[]> {
  const needed = (await exists('/sys/fs/cgroup/cgroup.controllers')) && (await exists('/run/systemd/system'));
  const scope = [`--unit=${newCgroupName(lab)}`, '--property=Delegate=yes', '--property=TasksMax=infinity'];
  return needed ? ['systemd-run', '--scope', '--quiet', '--collect', ...scope] : [];
}

export async function startHub(lab: Lab): Promise<void> {
  const hub = [process.execPath, join(lab.shared, 'dist/lab-hub.js'), lab.name];
  const argv = [...(await ownScope(lab)), 'unshare', '--net', '--mount', '--propagation=slave', ...hub];
  const gateway = createServer();
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  try {
    await startDetached(lab, argv, 'ipc', async (child) => {
      // If the hub is dead already, its exit tells why.
      child.send('gateway', gateway, () => {});
      await once(child, 'message');
      child.disconnect();
    });
  } finally {
    gateway.close();
  }
}

/** slirp4netns carries the lab's traffic over ordinary sockets, so the host needs no link, route or packet rule. */
export async function connectToOutside(lab: Lab): Promise<void> {
  const { hubPid } = await describeLab(lab);
  const cgroups = ((await cgroupsFile(lab).read())?.folders ?? []).map((folder) => join(folder, 'hub'));
  const slirp = ['slirp4netns', '--configure', '--disable-host-loopback', '--ready-fd=3', String(hubPid), 'tap0'];
  await startDetached(lab, inCgroups(cgroups, slirp), 'pipe', async (child) => {
    const ready = child.stdio[3] as Readable;
    await once(ready, 'data');
    ready.destroy();
  });
}
