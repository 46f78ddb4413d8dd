// containerd passes over what it does not expect in /etc/containerd/certs.d without a word. This says it instead.

import { listFolder } from '../../base/files.ts';
import { registriesOf } from '../../model/config/registries.ts';
import type { Config } from '../../model/config/schema.ts';
import { parseToml, readHostFile } from './host-files.ts';
import { hasHostsFile, USUAL_HOSTS_FOLDER } from './hosts.ts';

const HOSTS = 'hosts.toml';
const FOLDER_NAME = /^(_default|([a-z0-9][-a-z0-9.]*|\[[0-9a-f:]+\])(:\d+|_\d+_)?)$/;

/** Why nothing in a registry's folder is read, if that is so. */
function whyFolderUnread(folder: string, config: Config | undefined): string | undefined {
  const name = folder.replace(/_(\d+)_$/, ':$1');
  const entry = config && registriesOf(config).get(name);
  if (!FOLDER_NAME.test(folder)) {
    return `${folder} is not a registry's host as images name it`;
  }
  // The operator's _default comes before the config's.
  return entry && name !== '_default' && hasHostsFile(entry)
    ? `"registries" in holdfast's config has ${name}, and comes first`
    : undefined;
}

/** Why a file at this path below the folder would do nothing, whatever lies beside it. */
export function whyUnread(relative: string, config: Config | undefined): string | undefined {
  const [folder = '', file] = relative.split('/');
  return file === undefined ? "it is not in a registry's folder" : whyFolderUnread(folder, config);
}

/** What is wrong with each file of a registry's folder. `hosts` is the text of its hosts.toml. */
export function judgeFolder(names: readonly string[], hosts: string | undefined): [string, string][] {
  if (!hosts) {
    const isRead = (name: string): boolean =>
      /\.(crt|cert)$/.test(name) || (name.endsWith('.key') && names.includes(name.replace(/key$/, 'cert')));
    const why = `without a ${HOSTS}, only *.crt, and *.cert with its *.key, are read`;
    return names.filter((name) => !isRead(name)).map((name) => [name, why]);
  }
  const { fault } = parseToml(hosts);
  if (fault) {
    return [[HOSTS, `it ${fault}`]];
  }
  const unnamed = names.filter((name) => /\.(crt|cert|key|pem)$/.test(name) && !hosts.includes(name));
  return unnamed.map((name) => [name, `the ${HOSTS} beside it does not name it`]);
}

/** One sentence for each thing in the folder that has no effect. */
export async function listUnread(config: Config): Promise<string[]> {
  const unread: string[] = [];
  // Spegel keeps what it replaced in _backup.
  for (const folder of (await listFolder(USUAL_HOSTS_FOLDER)).filter((name) => !/^(\.|_backup$)/.test(name))) {
    const path = `${USUAL_HOSTS_FOLDER}/${folder}`;
    const names = (await listFolder(path)).filter((name) => !name.startsWith('.'));
    const isFile = readHostFile(path).fault === undefined;
    const why = isFile ? whyUnread(folder, config) : names.length > 0 && whyFolderUnread(folder, config);
    const hosts = readHostFile(`${path}/${HOSTS}`);
    const files = why ? [] : judgeFolder(names, hosts.fault === undefined ? hosts.text : undefined);
    unread.push(
      ...(why ? [`${path} has no effect: ${why}`] : []),
      ...files.map(([name, reason]) => `${path}/${name} has no effect: ${reason}`),
    );
  }
  return unread;
}
