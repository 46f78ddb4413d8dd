import { watch } from 'node:fs';
import { messageOf } from './errors.ts';
import { log } from './log.ts';

/**
 * Tells the name of each file that changes, until the returned function is called. Busy hosts do run out of inotify
 * instances, which is only logged, so the caller must poll as well.
 */
export function watchFolder(folder: string, onChange: (name: string | null) => void): () => void {
  const warn = (error: unknown): void => log.warn(`changes in ${folder} will be noticed late: ${messageOf(error)}`);
  try {
    const watcher = watch(folder, (_, name) => onChange(name)).on('error', warn);
    return () => watcher.close();
  } catch (error) {
    warn(error);
    return () => {};
  }
}
