import { readdir, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { showUnits } from '../../base/clients/systemd.ts';
import { Failure, tolerate } from '../../base/errors.ts';
import { exists, listFolder, readIfExists } from '../../base/files.ts';
import { listMounts, liveProcess, sendSignal } from '../../base/proc.ts';
import { retry, waitFor } from '../../base/retry.ts';
import { SECOND } from '../../base/time.ts';
import {
  type HostProcess,
  isOwnProgram,
  isShim,
  listProcesses,
  nameProcess,
  sharesOurNetwork,
} from '../../runtime/processes.ts';
import { stopUnits } from '../../runtime/units.ts';
import type { Before, Stage } from './scope.ts';
import { select } from './select.ts';

/** The kubelet's top cgroup under the systemd driver and under cgroupfs. */
const POD_CGROUPS = ['kubepods.slice', 'kubepods'];
const GRACE = 10 * SECOND;

/** The ids of the pod sandboxes that our containerd knows. */
export function listSandboxes({ data }: Pick<Before, 'data'>): Promise<string[]> {
  return listFolder(`${data.containerd}/io.containerd.grpc.v1.cri/sandboxes`);
}

/** Our shims and what descends from them, and whatever is in the kubelet's cgroups, as after its shim was killed. */
export function selectPodProcesses(all: readonly HostProcess[], shims: readonly number[]): HostProcess[] {
  const inPod = ({ cgroup }: HostProcess): boolean => POD_CGROUPS.includes(cgroup.split('/')[1] ?? '');
  const chosen = new Set([...shims, ...all.filter(inPod).map(({ pid }) => pid)]);
  // A set's iteration takes in what is added on the way.
  for (const parent of chosen) {
    for (const child of all.filter((entry) => entry.parent === parent)) {
      chosen.add(child.pid);
    }
  }
  return all.filter(({ pid }) => chosen.has(pid) && pid !== process.pid);
}

export async function listPodProcesses(): Promise<HostProcess[]> {
  const all = await listProcesses();
  const shims = all.filter((entry) => isShim(entry) && isOwnProgram(entry)).map(({ pid }) => pid);
  // The shims of a lab on this host name the same socket, in mounts and a network of their own.
  return selectPodProcesses(all, await select(shims, sharesOurNetwork));
}

async function isRunning({ pid, startTicks }: HostProcess): Promise<boolean> {
  return (await liveProcess(pid))?.startTicks === startTicks;
}

async function send(entry: HostProcess, signal: NodeJS.Signals): Promise<void> {
  if (await isRunning(entry)) {
    sendSignal(entry.pid, signal);
  }
}

/** The first process of a container gets only the signals that it has asked for. */
async function catchesTermination({ pid }: HostProcess): Promise<boolean> {
  const mask = /^SigCgt:\s*([0-9a-f]+)$/m.exec((await readIfExists(`/proc/${pid}/status`)) ?? '')?.[1] ?? '0';
  return (BigInt(`0x${mask}`) & (1n << 14n)) !== 0n;
}

/** Lets a container that cares, such as a database, write out its data. */
async function askToStop(processes: readonly HostProcess[]): Promise<void> {
  const shims = processes.filter(isShim).map(({ pid }) => pid);
  const containers = processes.filter(({ parent, name }) => shims.includes(parent) && name !== 'pause');
  const stop = async (entry: HostProcess): Promise<void> => {
    const patient = await catchesTermination(entry);
    await send(entry, 'SIGTERM');
    if (patient) {
      await waitFor({ what: entry.name, timeout: GRACE, interval: 50 }, async () => !(await isRunning(entry)));
    }
  };
  // Those that outstay their grace are killed next.
  await Promise.allSettled(containers.map(stop));
}

export const podStage: Stage = {
  name: 'pods',
  title: "End the pods' processes",
  list: async () => (await listPodProcesses()).map(({ name, pid }) => `${name} (pid ${pid})`),
  async remove() {
    await askToStop(await listPodProcesses());
    await retry({ timeout: 20 * SECOND, backoff: { first: 30, most: 500 } }, async () => {
      const left = await listPodProcesses();
      await Promise.all(left.map((entry) => send(entry, 'SIGKILL')));
      if (left.length > 0) {
        throw new Failure(`these processes outlive SIGKILL: ${left.slice(0, 5).map(nameProcess).join(', ')}`, {
          fix: 'They are stuck in the kernel, as on a dead network volume. Reboot, then run "holdfast reset" again.',
        });
      }
    });
  },
};

async function listPodCgroups(): Promise<string[]> {
  const hierarchies = (await listMounts()).filter(
    ({ type, path }) => /^cgroup2?$/.test(type) && path.startsWith('/sys/'),
  );
  const candidates = hierarchies.flatMap(({ path }) => POD_CGROUPS.map((name) => join(path, name)));
  return select([...new Set(candidates)], exists);
}

/** A cgroup's files go with it, and one that still holds a process refuses to go. */
async function removeCgroup(path: string): Promise<void> {
  for (const entry of (await tolerate(readdir(path, { withFileTypes: true }), 'ENOENT')) ?? []) {
    if (entry.isDirectory()) {
      await removeCgroup(join(path, entry.name));
    }
  }
  await tolerate(rmdir(path), 'ENOENT');
}

export const cgroupStage: Stage = {
  name: 'cgroups',
  title: 'Remove cgroups',
  list: listPodCgroups,
  async remove() {
    // systemd takes any slice for loaded, so its state tells whether there is one.
    const slices = (await showUnits(['kubepods.slice'])).filter(({ active }) => active !== 'inactive');
    await stopUnits(slices.map(({ name }) => name));
    for (const path of await listPodCgroups()) {
      await retry({ timeout: 5 * SECOND }, () => removeCgroup(path));
    }
  },
};
