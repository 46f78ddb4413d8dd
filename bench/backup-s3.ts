// Peak memory of an upload and its reading back, as the archive grows. Arguments are sizes in MiB.
import { randomBytes } from 'node:crypto';
import { appendFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { commandLine } from '../scripts/bundles.mjs';
import { runCommand } from '../src/base/command.ts';
import { MiB } from '../src/base/input.ts';
import { withScratchFolder } from '../src/base/scratch.ts';
import { MINUTE } from '../src/base/time.ts';
import { CREDENTIALS, startSeaweed } from '../test/support/seaweed.ts';
import { printMarkdown, timed } from './support/measure.ts';

const sizes = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [32, 256, 2048];

/** Bundled as the command is, and run in a process of its own. */
const UPLOAD = `
import { openBucket } from './src/features/backups/s3/bucket.ts';
import { ship } from './src/features/backups/s3/ship.ts';
const [endpoint, credentialsFile, file] = process.argv.slice(2);
await ship(await openBucket({ address: 's3://backups', endpoint, credentialsFile, timeout: '1m' }), file, false);
console.log(process.resourceUsage().maxRSS);
`;

await withScratchFolder('/var/tmp/holdfast-bench-', async (folder) => {
  const [program, key, file] = [join(folder, 'upload.mjs'), join(folder, 'key'), join(folder, 'archive')];
  const { entryPoints: _, outdir: __, ...bundling } = commandLine;
  await build({ ...bundling, splitting: false, stdin: { contents: UPLOAD, resolveDir: '.' }, outfile: program });
  await writeFile(key, CREDENTIALS);
  const store = await startSeaweed(join(folder, 'store'));
  const block = randomBytes(MiB);
  const rows: string[][] = [];
  try {
    // SeaweedFS holds writes back in its first 15 s.
    await store.s3.putObject({ Bucket: 'backups', Key: 'warm', Body: block });
    for (const size of sizes) {
      for (let written = 0; written < size; written++) {
        await appendFile(file, block);
      }
      let peak = 0;
      const time = await timed(async () => {
        const options = { env: { no_proxy: '*' }, timeout: 10 * MINUTE };
        peak = Number(await runCommand([process.execPath, program, store.endpoint, key, file], options));
      });
      rows.push([`${size} MiB`, `${(time / 1000).toFixed(1)} s`, `${(peak / 1024).toFixed(0)} MiB`]);
      await rm(file);
    }
  } finally {
    await store.stop();
  }
  printMarkdown(['Archive', 'Upload and read back', 'Peak RSS'], rows);
});
