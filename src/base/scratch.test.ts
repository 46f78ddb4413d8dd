import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { exists, listFolder, writeDurably } from './files.ts';
import { withScratchFolder } from './scratch.ts';

const prefix = join(tmpdir(), 'holdfast-scratch-');

/** Another process that holds a scratch folder, and exits at once when its input ends. */
async function holder(parent: string) {
  const script = `
    const { withScratchFolder } = await import(${JSON.stringify(new URL('scratch.ts', import.meta.url))});
    await withScratchFolder(${JSON.stringify(join(parent, 'work-'))}, (folder) => new Promise(() => {
      process.stdin.on('end', () => process.exit(0)).resume();
      process.stdout.write(folder);
    }));`;
  const child = spawn(process.execPath, ['--import=tsx', '--input-type=module', '--eval', script]);
  const [folder] = await once(child.stdout, 'data');
  return { child, folder: String(folder) };
}

test('a scratch folder is removed after a failure too', async () => {
  let made = '';
  const failing = withScratchFolder(prefix, async (folder) => {
    made = folder;
    await writeDurably(join(folder, 'file'), 'text');
    throw new Error('it fails');
  });
  await expect(failing).rejects.toThrow('it fails');
  expect(await exists(made)).toBe(false);
});

test.each(['SIGINT', 'SIGTERM', 'SIGHUP', null] as const)('an end by %s leaves no scratch folder', async (signal) => {
  await withScratchFolder(prefix, async (parent) => {
    const { child, folder } = await holder(parent);
    expect(await exists(folder)).toBe(true);
    const ended = once(child, 'exit');
    signal ? child.kill(signal) : child.stdin.end();
    expect((await ended)[1]).toBe(signal);
    expect(await listFolder(parent)).toEqual([]);
  });
});

test("what a killed process left is removed by the next, which spares a live one's and the user's own", async () => {
  await withScratchFolder(prefix, async (parent) => {
    const [killed, live] = await Promise.all([holder(parent), holder(parent)]);
    killed.child.kill('SIGKILL');
    await once(killed.child, 'exit');
    const own = join(parent, `work-${killed.child.pid}-weekly`);
    await mkdir(own, { mode: 0o755 });
    const folders = () => Promise.all([killed.folder, live.folder, own].map(exists));
    expect(await folders()).toEqual([true, true, true]);
    await withScratchFolder(join(parent, 'work-'), async () => {});
    expect(await folders()).toEqual([false, true, true]);
    live.child.stdin.end();
    await once(live.child, 'exit');
  });
});
