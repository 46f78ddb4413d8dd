// Keeps probe.ts running in the lab, through power cuts.
import { spawn } from 'node:child_process';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { succeeds } from '../../../src/base/errors.ts';
import { SECOND, sleep } from '../../../src/base/time.ts';
import { enterNode } from '../../../src/lab/enter.ts';
import { SHARED_IN_NODE } from '../../../src/lab/layout.ts';
import { APPLICATION_URL } from './application.ts';
import type { Sighting } from './probe.ts';
import { roleOf } from './schedule.ts';
import { paceOf, type World } from './world.ts';

const PROGRAM = 'files/soak-probe.mjs';

export async function buildProbe({ lab }: World): Promise<void> {
  await mkdir(join(lab.files.shared, 'files'), { recursive: true });
  await build({
    entryPoints: [fileURLToPath(new URL('probe.ts', import.meta.url))],
    outfile: join(lab.files.shared, PROGRAM),
    bundle: true,
    platform: 'node',
    format: 'esm',
    banner: { js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom('/');" },
  });
}

/** `from` is a lab node, or "outside" for the lab's router. */
export async function runProbe(
  world: World,
  from: string,
  hear: (sighting: Sighting) => void,
  signal: AbortSignal,
): Promise<void> {
  const { lab, hasApplication } = world;
  const command = async (): Promise<string[]> =>
    from === 'outside'
      ? [
          'nsenter',
          `--target=${await lab.hubPid()}`,
          '--net',
          process.execPath,
          join(lab.files.shared, PROGRAM),
          APPLICATION_URL,
        ]
      : enterNode(lab.files, from, ['node', join(SHARED_IN_NODE, PROGRAM), roleOf(from)]);
  const listen = async (): Promise<void> => {
    const [program = '', ...args] = await command();
    const child = spawn(program, [...args, String(paceOf(world))], { stdio: ['pipe', 'pipe', 'inherit'] });
    const end = (): unknown => child.stdin.destroy();
    signal.addEventListener('abort', end);
    if (signal.aborted) {
      end();
    }
    try {
      for await (const line of createInterface(child.stdout)) {
        hear(JSON.parse(line));
      }
    } finally {
      signal.removeEventListener('abort', end);
      end();
    }
  };
  while (!signal.aborted && (from !== 'outside' || hasApplication)) {
    await succeeds(listen());
    await succeeds(sleep(SECOND, signal));
  }
}
