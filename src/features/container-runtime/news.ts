import { listFolder } from '../../base/files.ts';
import { someOf } from '../../base/text.ts';
import type { Config } from '../../model/config/schema.ts';
import { USUAL_HOSTS_FOLDER } from '../registries/hosts.ts';
import { listDropIns } from './drop-ins.ts';

/** Release 0.1 read neither folder, so what lies there may be another containerd's. Only this host can be seen. */
export async function news(_: unknown, config: Config): Promise<string[]> {
  const hosts = (await listFolder(USUAL_HOSTS_FOLDER)).map((name) => `${USUAL_HOSTS_FOLDER}/${name}`);
  const found = [...listDropIns(config), ...hosts];
  return found.length > 0
    ? [
        `containerd starts to follow ${someOf(found)}, and such files on other nodes. Remove any that are not meant for it.`,
      ]
    : [];
}
