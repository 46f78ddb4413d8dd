import { watch } from 'node:fs';
import { stat, statfs } from 'node:fs/promises';
import { codeOf, tolerate } from '../../../base/errors.ts';
import { listFolder, readIfExists } from '../../../base/files.ts';
import { MiB } from '../../../base/input.ts';
import { listPids } from '../../../base/proc.ts';
import { readProcessLink } from '../../../base/sockets.ts';
import { EVICTION_DEFAULTS, thresholdOf } from '../../../model/eviction.ts';
import { paths } from '../../../model/paths.ts';
import { type DataPlaces, dataPlacesOf } from '../../../model/places.ts';
import {
  type DoctorCheck,
  type KubeletSettings,
  type Observation,
  ruledOut,
  seen,
} from '../../../runtime/checks/doctor.ts';
import { readNumber } from '../../../runtime/checks/read.ts';
import { configInForce } from '../../../runtime/config/in-force.ts';

const dataFolders = (places: Omit<DataPlaces, 'etcdLog'>): { path: string; signal?: string }[] => [
  { path: places.kubelet, signal: 'nodefs' },
  { path: '/var/lib/containerd', signal: 'imagefs' },
  { path: '/var/lib/containers', signal: 'imagefs' },
  { path: places.containerd, signal: 'imagefs' },
  { path: '/var/lib/rancher', signal: 'imagefs' },
  { path: '/var/lib/etcd' },
  { path: places.etcd },
  { path: '/var/log' },
  { path: '/tmp' },
  { path: '/' },
];

async function judgeFolder(
  path: string,
  signal: string | undefined,
  kubelet: KubeletSettings | undefined,
): Promise<Observation[]> {
  const space = await tolerate(statfs(path), 'ENOENT');
  // A read-only image, as some systems have for their root, is always full.
  if (!space || (path === '/' && space.bfree === 0 && space.ffree === 0)) {
    return [];
  }
  const limits = kubelet?.file && signal ? (kubelet.evictionHard ?? EVICTION_DEFAULTS) : {};
  const measures = [
    {
      what: 'space',
      key: 'available',
      free: space.bavail * space.bsize,
      total: space.blocks * space.bsize,
      least: 16 * MiB,
    },
    { what: 'inodes', key: 'inodesFree', free: space.ffree, total: space.files, least: 16 },
  ];
  return measures.flatMap(({ what, key, free, total, least }) => {
    const evictsBelow = thresholdOf(limits[`${signal}.${key}`], total);
    const isFault = free < Math.max(evictsBelow, Math.min(least, total / 20));
    const rule = free < evictsBelow ? `; the kubelet evicts below ${limits[`${signal}.${key}`]}` : '';
    const text = `${((100 * free) / total).toFixed(1)}% of its ${what} is free${rule}`;
    return isFault || free < total / 20 ? [seen('disk-pressure', path, text, isFault ? 'fault' : 'warning')] : [];
  });
}

const disks: DoctorCheck = {
  name: 'disk space and inodes',
  async run({ kubelet, distribution }) {
    const usual = { etcd: paths.etcdData, kubelet: paths.kubelet, containerd: paths.containerdData };
    const places = distribution === 'holdfast' ? dataPlacesOf(await configInForce()) : usual;
    const found = await Promise.all(dataFolders(places).map(({ path, signal }) => judgeFolder(path, signal, kubelet)));
    return found.flat();
  },
};

export function judgeUse(
  id: string,
  limitFile: string,
  used: number | undefined,
  limit: number | undefined,
): Observation[] {
  if (used === undefined || !limit) {
    return [];
  }
  const text = `${used} of ${limit} are in use`;
  return used < limit * 0.85 ? [] : [seen(id, limitFile, text, used >= limit * 0.98 ? 'fault' : 'warning')];
}

/** The limits apply to each user, and node components run as root. */
async function countRootInotify(signal: AbortSignal): Promise<{ instances: number; watches: number }> {
  const total = { instances: 0, watches: 0 };
  const passing = ['ENOENT', 'EACCES', 'ESRCH', 'EPERM'];
  for (const pid of await listPids()) {
    signal.throwIfAborted();
    const isRoot = (await tolerate(stat(`/proc/${pid}`), ...passing))?.uid === 0;
    const descriptors = isRoot ? ((await tolerate(listFolder(`/proc/${pid}/fd`), ...passing)) ?? []) : [];
    const targets = await Promise.all(descriptors.map((name) => readProcessLink(pid, `fd/${name}`)));
    for (const name of descriptors.filter((_, index) => targets[index] === 'anon_inode:inotify')) {
      total.instances++;
      total.watches += ((await readIfExists(`/proc/${pid}/fdinfo/${name}`)) ?? '').split('inotify wd:').length - 1;
    }
  }
  return total;
}

const inotify: DoctorCheck = {
  name: 'inotify',
  async run(_, signal) {
    const [instanceLimit, watchLimit] = [
      '/proc/sys/fs/inotify/max_user_instances',
      '/proc/sys/fs/inotify/max_user_watches',
    ];
    try {
      watch('/etc').close();
    } catch (error) {
      if (codeOf(error) !== 'EMFILE' && codeOf(error) !== 'ENOSPC') {
        throw error;
      }
      return [
        seen('inotify-exhausted', codeOf(error) === 'EMFILE' ? instanceLimit : watchLimit, 'a new watch is refused'),
      ];
    }
    const { instances, watches } = await countRootInotify(signal);
    return [
      ...judgeUse('inotify-exhausted', instanceLimit, instances, await readNumber(instanceLimit)),
      ...judgeUse('inotify-exhausted', watchLimit, watches, await readNumber(watchLimit)),
    ];
  },
};

const conntrack: DoctorCheck = {
  name: 'connection tracking',
  async run() {
    const prefix = '/proc/sys/net/netfilter/nf_conntrack';
    return judgeUse(
      'conntrack-table-full',
      `${prefix}_max`,
      await readNumber(`${prefix}_count`),
      await readNumber(`${prefix}_max`),
    );
  },
};

const swap: DoctorCheck = {
  name: 'swap',
  async run({ kubelet, processes }) {
    const [, area] = ((await readIfExists('/proc/swaps')) ?? '').trim().split('\n');
    if (area === undefined) {
      return [ruledOut('swap-enabled')];
    }
    // A kubelet that is running either has a flag that allows swap, or will refuse it only at its next start.
    const severity = processes.some(({ name }) => name === 'kubelet') ? 'warning' : 'fault';
    const text = `${area.split(/\s/)[0]} is active, and failSwapOn is not false`;
    return kubelet?.refusesSwap ? [seen('swap-enabled', '/proc/swaps', text, severity)] : [];
  },
};

export const resourceChecks: readonly DoctorCheck[] = [disks, inotify, conntrack, swap];
