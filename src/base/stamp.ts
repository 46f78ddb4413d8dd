import { statSync } from 'node:fs';

/**
 * Changes whenever one of the files does, so that an idle loop need read none. It is synchronous because waking the
 * thread pool costs many times what the call does.
 */
export function stampOf(files: readonly string[]): string {
  return files
    .map((file) => statSync(file, { throwIfNoEntry: false }))
    .map((found) => `${found?.ino} ${found?.size} ${found?.ctimeMs}`)
    .join();
}
