import { dirname } from 'node:path';
import { tryCommand } from '../../base/command.ts';
import { MiB } from '../../base/input.ts';
import { shellWord, someOf } from '../../base/text.ts';
import { SECOND } from '../../base/time.ts';
import type { Config } from '../../model/config/schema.ts';
import type { Complaint } from '../../model/problems.ts';
import { rootOf } from './folders.ts';
import { needsRoom } from './room.ts';
import type { Folder } from './routes.ts';

/** In bytes, by path. One that cannot be measured in time is left out. */
async function measure(paths: readonly string[], signal: AbortSignal): Promise<Map<string, number>> {
  const du = ['du', '-s', '-x', '-k', '--', ...paths];
  const result = await tryCommand(du, { timeout: 20 * SECOND, signal }).catch(() => undefined);
  const lines = [...(result?.stdout ?? '').matchAll(/^(\d+)\t(.+)$/gm)];
  return new Map(lines.map(([, size, path = '']) => [path, Number(size) * 1024]));
}

/** Tells of data that is set aside on a disk that is short of room. Only the operator may give it up early. */
export class Crowding {
  /** Such data does not change, so it is measured once. */
  #sizes = new Map<string, number | undefined>();

  async judge(folders: readonly Folder[], config: Config, signal: AbortSignal): Promise<Complaint | undefined> {
    const aside = folders.filter(({ until }) => until !== undefined);
    const short: string[] = [];
    for (const root of new Set(aside.map(rootOf))) {
      if (await needsRoom(root, config)) {
        short.push(root);
      }
    }
    const crowding = aside.filter((folder) => short.includes(rootOf(folder)));
    const fresh = crowding.map(({ path }) => path).filter((path) => !this.#sizes.has(path));
    const measured = fresh.length > 0 ? await measure(fresh, signal) : undefined;
    const sizes = new Map(crowding.map(({ path }) => [path, this.#sizes.get(path) ?? measured?.get(path)]));
    this.#sizes = sizes;
    crowding.sort((one, other) => (sizes.get(other.path) ?? 0) - (sizes.get(one.path) ?? 0));
    const [first] = crowding;
    if (!first) {
      return undefined;
    }
    const each = crowding.map(({ namespace, claim, path }) => {
      const size = sizes.get(path);
      return `${namespace}/${claim} (${size === undefined ? 'size unknown' : `${(size / MiB).toFixed(1)} MiB`})`;
    });
    const remove = `rm -r --one-file-system ${shellWord(dirname(first.path))}`;
    return {
      severity: 'warning',
      message: `room is short in ${someOf(short)}, where the data of deleted claims is set aside: ${someOf(each)}`,
      fix: `Make room, or grow the disk. If nobody will want ${first.namespace}/${first.claim} back, this frees its room now, for good, on this node: ${remove}`,
    };
  }
}
