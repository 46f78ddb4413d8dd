import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { isLoggedSince } from '../../../base/clients/journal-time.ts';
import { tryCommand } from '../../../base/command.ts';
import { Failure, tolerate } from '../../../base/errors.ts';
import { listFolder } from '../../../base/files.ts';

const POD_LOGS = '/var/log/pods';
/** The node's own pods. Workloads' logs are their owners' business. */
const SYSTEM_POD =
  /^(kube-system|kube-flannel|calico-system|openshift-(etcd|machine-config-operator))_(etcd|kube-|coredns|calico-node|cilium|machine-config-daemon|rke2-c)/;
const LOOSE_LOGS = [
  '/var/lib/rancher/k3s/agent/containerd/containerd.log',
  '/var/lib/rancher/rke2/agent/containerd/containerd.log',
  '/var/lib/rancher/rke2/agent/logs/kubelet.log',
];

/** What of the selection was logged in the last `lookBack` milliseconds. */
export async function readJournal(
  selection: readonly string[],
  lookBack: number,
  signal?: AbortSignal,
): Promise<string> {
  const since = Date.now() - lookBack;
  const argv = ['journalctl', '--no-pager', '--quiet', '--output=short-iso-precise', ...selection];
  const { code, stdout, stderr } = await tryCommand(argv, { signal });
  if (code !== 0 || stdout === '') {
    throw new Failure(stderr.trim().split('\n')[0] || 'it has no entries that this user may read');
  }
  const lines = stdout.split('\n');
  const first = lines.findIndex((line) => isLoggedSince(line, since));
  return first === -1 ? '' : lines.slice(first).join('\n');
}

/** The whole lines in the last `size` bytes of a file. */
export async function readTail(path: string, size: number): Promise<string | undefined> {
  const file = await tolerate(open(path), 'ENOENT');
  if (!file) {
    return undefined;
  }
  try {
    const start = Math.max(0, (await file.stat()).size - size);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(size), 0, size, start);
    return buffer.toString('utf8', start > 0 ? buffer.indexOf('\n') + 1 : 0, bytesRead);
  } finally {
    await file.close();
  }
}

/** The logs of node components that do not write to the journal: of each system container, its last `runs` runs. */
export async function listComponentLogs(runs: number): Promise<string[]> {
  const files = [...LOOSE_LOGS];
  for (const pod of (await listFolder(POD_LOGS)).filter((name) => SYSTEM_POD.test(name))) {
    for (const container of await listFolder(join(POD_LOGS, pod))) {
      const folder = join(POD_LOGS, pod, container);
      const names = (await listFolder(folder)).filter((name) => /^\d+\.log$/.test(name));
      names.sort((first, second) => Number.parseInt(first, 10) - Number.parseInt(second, 10));
      files.push(...names.slice(-runs).map((name) => join(folder, name)));
    }
  }
  return files;
}
