import { silent } from '../../src/base/progress.ts';
import { fetchPrograms } from '../../src/lab/programs.ts';
import type { Versions } from '../../src/model/config/components.ts';
import type { Installed } from '../../src/runtime/store/installed.ts';

/** The programs that labs run, fetched into their shared store if need be. */
export function fetchLabPrograms(versions: Partial<Versions> = {}): Promise<Installed> {
  return fetchPrograms({ versions }, silent);
}
