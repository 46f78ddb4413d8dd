import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { linkDurably, listFolder } from '../../base/files.ts';
import { paths } from '../../model/paths.ts';

/** Where containerd finds plugins with the built-in network. Before 2.1 it can look in only one folder. */
export const CNI_PLUGIN_LINKS: string = `${paths.run}/cni-plugins`;

/** Links to the store's plugins and to those in /opt/cni/bin, where an earlier cluster may have left older copies. */
export async function linkCniPlugins(
  store: string,
  usual: string = paths.cniPlugins,
  links: string = CNI_PLUGIN_LINKS,
): Promise<void> {
  const wanted = new Map<string, string>();
  for (const folder of [usual, store]) {
    for (const name of (await listFolder(folder)).filter((each) => !each.startsWith('.'))) {
      wanted.set(name, join(folder, name));
    }
  }
  await Promise.all([...wanted].map(([name, target]) => linkDurably(join(links, name), target)));
  for (const name of (await listFolder(links)).filter((each) => !wanted.has(each) && !each.startsWith('.'))) {
    await rm(join(links, name), { force: true });
  }
}
