import { join } from 'node:path';
import { runCommand } from '../../src/base/command.ts';
import { MINUTE } from '../../src/base/time.ts';
import { packageRoot } from '../../src/lab/layout.ts';

export const RELEASE_0_1 = 'a3d09ae';

/** Builds a commit of this repository with its own libraries, once. Gives the path of its launcher. */
export async function buildRelease(commit: string): Promise<string> {
  const folder = join(packageRoot(), '.cache/releases', commit);
  const script = `
    test ! -e "$2/dist/config.schema.json" || exit 0
    rm -rf "$2"; mkdir -p "$2"
    git archive "$1" | tar --extract --directory "$2"
    cd "$2"
    npm ci --include=dev --ignore-scripts --no-audit --no-fund
    node scripts/build.mjs`;
  await runCommand(['bash', '-eo', 'pipefail', '-c', script, 'build', commit, folder], {
    cwd: packageRoot(),
    timeout: 5 * MINUTE,
  });
  return join(folder, 'bin/holdfast');
}
