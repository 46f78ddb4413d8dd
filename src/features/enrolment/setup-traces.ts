// A host without node.json may be blank, or a node whose disk is not mounted or whose file was lost.

import { Failure } from '../../base/errors.ts';
import { exists, listFolder } from '../../base/files.ts';
import { someOf } from '../../base/text.ts';
import type { Config } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';
import { dataPlacesOf } from '../../model/places.ts';
import { DAEMON_UNIT, PROGRAM_NAMES, unitOf } from '../../model/program.ts';
import { AUTHORITY_NAMES, pkiFiles } from '../../runtime/pki/files.ts';

/** The paths that show a node to have been here. */
export interface Traces {
  readonly etcd: readonly string[];
  readonly units: readonly string[];
  readonly keys: readonly string[];
}

export async function findTraces(config: Config): Promise<Traces> {
  const present = async (candidates: readonly string[]): Promise<string[]> =>
    (await Promise.all([...new Set(candidates)].map(async (path) => ((await exists(path)) ? [path] : [])))).flat();
  const { etcd, etcdLog } = dataPlacesOf(config);
  const hasLog = (await listFolder(etcdLog)).some((name) => name.endsWith('.wal'));
  const [data, units, keys] = await Promise.all([
    present([`${etcd}/member`, `${paths.etcdData}/member`]),
    present([DAEMON_UNIT, ...PROGRAM_NAMES.map(unitOf)].map((unit) => `${paths.units}/${unit}`)),
    present([
      ...AUTHORITY_NAMES.map(pkiFiles.authorityKey),
      pkiFiles.encryptionKey,
      pkiFiles.nodeKey,
      `${paths.state}/cluster.json`,
    ]),
  ]);
  return { etcd: data.length === 0 && hasLog ? [etcdLog] : data, units, keys };
}

/**
 * Refuses to make new keys where a node has been. `resuming` says that an init or join was cut short here: its keys
 * are worth nothing as long as no program has run with them.
 */
export function requireNoTraces({ etcd, units, keys }: Traces, resuming: boolean): void {
  const ofNode = [...units, ...(resuming ? [] : keys)];
  if (ofNode.length > 0) {
    throw new Failure(
      `this host has been a node, and ${paths.state}/node.json is missing: it has ${someOf([...etcd, ...ofNode], 3)}`,
      {
        fix: `Nothing was changed. If ${paths.state} is on a disk of its own, mount that. Otherwise a worker can join its cluster again, and a server can be restored from a backup. To give that node up, copy ${paths.state} elsewhere and run "holdfast reset".`,
      },
    );
  }
  if (etcd.length > 0) {
    throw new Failure(`${etcd.join(' and ')} holds the data of an earlier cluster`, {
      fix: 'Nothing was changed. Move it away, or restore that cluster from a backup.',
    });
  }
}
