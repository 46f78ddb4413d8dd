// What a restore takes from a backup besides etcd's data and the keys. It replaces none of the host's files.

import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { parseDocument } from 'yaml';
import { Failure } from '../../base/errors.ts';
import { exists, isWithin, makeFolder, writeDurably } from '../../base/files.ts';
import type { Progress } from '../../base/progress.ts';
import type { Config } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';
import { clusterConfigFile, isFromCluster } from '../../runtime/config/from-cluster.ts';
import { configInForce, readRunning, sourcesInForce } from '../../runtime/config/in-force.ts';
import type { ConfigSource } from '../../runtime/config/load.ts';
import { parseSources, readHostSources } from '../../runtime/config/load.ts';
import { requireSafeChange } from '../../runtime/config/safe-change.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { placeFile } from '../../runtime/placed.ts';
import type { BackupRecord } from '../backups/archive.ts';
import { requiredFiles } from '../backups/named-files.ts';
import { withEnvironment, withoutLeftOver } from '../config/from-environment.ts';
import { type GivenConfig, readGivenConfig } from '../config/given.ts';
import { withClusterSettings } from '../config/with-cluster.ts';
import type { SetupOptions } from '../enrolment/setup.ts';
import { listManifests, MANIFESTS_FOLDER } from '../manifests/folder.ts';

/** A node keeps the settings that it has from its cluster, until the restored ClusterConfigs are rolled out to it. */
export async function chooseConfig(backup: BackupRecord, options: SetupOptions): Promise<GivenConfig> {
  const running = await readRunning();
  const fromCluster = (running?.sources ?? backup.config).filter(isFromCluster);
  const own = await chooseOwnConfig(
    backup.config.filter((source) => !isFromCluster(source)),
    options,
  );
  const config = await withClusterSettings(own, fromCluster);
  // The daemon would refuse such a change, and run on the old settings and their data.
  if (running && options.config !== undefined) {
    await requireSafeChange(config, [], running.config);
  }
  return {
    config,
    async keep() {
      await own.keep();
      if (!running && fromCluster.length > 0) {
        await clusterConfigFile.write({ sources: fromCluster });
      }
    },
  };
}

/** The given config, or else the host's, or else the backup's without what tied it to the old host. */
async function chooseOwnConfig(backedUp: readonly ConfigSource[], options: SetupOptions): Promise<GivenConfig> {
  if (options.config !== undefined) {
    return readGivenConfig(options);
  }
  const own = await readHostSources()
    .then(withoutLeftOver)
    .catch(() => undefined);
  if (own?.length !== 0) {
    const unused = backedUp.filter(({ text }) => !own?.some((source) => source.text === text));
    for (const { name } of unused) {
      options.progress.warn(`this host has a config of its own, so the backup's ${name} is not used`);
    }
    return withEnvironment(
      { config: await configInForce(), sources: await sourcesInForce(), async keep() {} },
      options.progress,
    );
  }
  const sources = backedUp.map(({ name, text }) => ({
    name: name === paths.config ? name : join(paths.configFolder, basename(name)),
    text: withoutHostIdentity(text),
  }));
  const restored = {
    config: await parseSources(sources),
    sources,
    async keep() {
      for (const { name, text } of sources) {
        await placeFile(name, text, 0o600);
      }
    },
  };
  return withEnvironment(restored, options.progress);
}

function withoutHostIdentity(text: string): string {
  const document = parseDocument(text);
  const removed = ['name', 'address'].filter(
    (key) => document.hasIn(['node', key]) && document.deleteIn(['node', key]),
  );
  return removed.length > 0 ? document.toString() : text;
}

export async function requireNamedFiles(backup: BackupRecord, config: Config): Promise<void> {
  for (const { flag, path } of requiredFiles(config)) {
    if (!backup.files?.some((file) => file.path === join(path)) && !(await exists(path))) {
      throw new Failure(`${flag} names ${path}, which is neither on this host nor in the backup`, {
        fix: 'Put the file there, or give a config without that flag with --config.',
      });
    }
  }
}

export async function placeNamedFiles(backup: BackupRecord, aside: string, progress: Progress): Promise<void> {
  for (const { path, mode, content } of backup.files ?? []) {
    const bytes = Buffer.from(content, 'base64');
    // The old server's own key and leaves are its identity. This host makes its own.
    const isIdentity = path === pkiFiles.nodeKey || (isWithin(path, paths.pki) && (await exists(path)));
    if (!isIdentity && (await isFree(path, bytes, aside, progress))) {
      await placeFile(path, bytes, mode);
    }
  }
}

export async function placeManifests(folder: string, aside: string, progress: Progress): Promise<void> {
  for (const { name } of await listManifests(folder)) {
    const content = await readFile(join(folder, name));
    if (await isFree(join(MANIFESTS_FOLDER, name), content, aside, progress)) {
      await writeDurably(join(MANIFESTS_FOLDER, name), content);
    }
  }
}

/** Where the host has a file of its own, that stays, and the backup's is kept aside if it differs. */
async function isFree(path: string, content: Buffer, aside: string, progress: Progress): Promise<boolean> {
  if (!(await exists(path))) {
    return true;
  }
  if (!(await readFile(path).catch(() => undefined))?.equals(content)) {
    const copy = join(aside, 'from-backup', path);
    await makeFolder(aside, 0o700);
    await writeDurably(copy, content);
    progress.warn(`${path} differs from the backup's, and stays. The backup's is ${copy}`);
  }
  return false;
}
