import { posix } from 'node:path';
import { paths } from '../host/paths.ts';
import type { Config } from './schema.ts';

/** Where the programs keep their data. A config may move any of these, so nothing else assumes the usual place. */
export interface DataPlaces {
  readonly etcd: string;
  /** etcd's write-ahead log. */
  readonly etcdLog: string;
  readonly kubelet: string;
  readonly containerd: string;
}

export function dataPlacesOf({ programs }: Config): DataPlaces {
  const etcd = flagValue(programs.etcd.extraArgs, 'data-dir') ?? paths.etcdData;
  const etcdLog = flagValue(programs.etcd.extraArgs, 'wal-dir') ?? programs.etcd.environment.ETCD_WAL_DIR;
  const { root } = programs.containerd.config;
  const containerd = flagValue(programs.containerd.extraArgs, 'root') ?? (typeof root === 'string' ? root : undefined);
  return {
    etcd: absolute(etcd),
    etcdLog: absolute(etcdLog || `${etcd}/member/wal`),
    kubelet: absolute(flagValue(programs.kubelet.extraArgs, 'root-dir') ?? paths.kubelet),
    containerd: absolute(containerd ?? paths.containerdData),
  };
}

/** What a program takes for a flag of one value: the last that is given. */
export function flagValue(extraArgs: Readonly<Record<string, readonly string[]>>, name: string): string | undefined {
  return Object.entries(extraArgs)
    .findLast(([flag]) => flag === name || flag === `--${name}`)?.[1]
    .at(-1);
}

/** systemd starts every program in the root folder. */
function absolute(path: string): string {
  return posix.resolve('/', path);
}
