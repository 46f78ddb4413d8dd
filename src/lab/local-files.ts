import { cp, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { BadInput } from '../base/errors.ts';
import { exists } from '../base/files.ts';
import { MiB } from '../base/input.ts';

const FILE_FLAG = /^(?:(--(?:filename|kustomize|from-file|from-env-file|patch-file|cert|key))(?:=|$)|(-[fk])=?)(.*)$/s;
const LIMIT = 64 * MiB;

/** Passes each path among kubectl's arguments through `move`, which gives undefined for one that is to stay. */
export async function rewritePaths(
  args: readonly string[],
  move: (path: string) => Promise<string | undefined>,
): Promise<string[]> {
  const moveValue = async (flag: string, value: string): Promise<string> => {
    const key = flag === '--from-file' ? value.slice(0, value.indexOf('=') + 1) : '';
    return key + ((await move(value.slice(key.length))) ?? value.slice(key.length));
  };
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  // To "kubectl logs", -f means follow.
  const follows = args.slice(0, end).includes('logs');
  const result = [...args];
  for (let index = 0; index < end && !follows; index++) {
    const [, long, short, attached] = FILE_FLAG.exec(args[index] ?? '') ?? [];
    const flag = long ?? short;
    if (flag && attached) {
      result[index] = `${flag}=${await moveValue(flag, attached)}`;
    } else if (flag && index + 1 < end) {
      index++;
      result[index] = await moveValue(flag, args[index] ?? '');
    }
  }
  return result;
}

/** Gives a function that copies a host's file or folder below `folder`, and says where a node sees the copy. */
export function copierInto(folder: string, seenAt: string): (path: string) => Promise<string | undefined> {
  let size = 0;
  return async (path) => {
    if (path === '-' || !(await exists(path))) {
      return undefined;
    }
    const filter = async (source: string): Promise<boolean> => {
      if (['.git', 'node_modules'].includes(basename(source))) {
        return false;
      }
      size += (await stat(source)).size;
      if (size > LIMIT) {
        throw new BadInput(`${path} is larger than the limit of ${LIMIT / MiB} MiB`, {
          fix: "Name the files that you mean, or use your own kubectl with the lab's kubeconfig.",
        });
      }
      return true;
    };
    await cp(path, join(folder, resolve(path)), { recursive: true, dereference: true, filter });
    return join(seenAt, resolve(path));
  };
}
