// What dependency-cruiser cannot see: imported names, and what the daemon can reach.
import { readdirSync } from 'node:fs';
import { build } from 'esbuild';
import { services } from './bundles.mjs';

// The type checker skips these folders, and CI runs neither the soak nor the benchmarks.
const entryPoints = ['test', 'bench', 'scripts'].flatMap((folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => /\.(ts|mjs)$/.test(name))
    .map((name) => `${folder}/${name}`),
);
const options = { ...services, write: false, minifyWhitespace: false, logLevel: 'error' };
await build({ ...options, entryPoints, splitting: true, packages: 'external', plugins: [] }).catch(() =>
  process.exit(1),
);

const { inputs } = (await build({ ...options, entryPoints: [services.entryPoints.daemon] })).metafile;
const SOCKET_CLIENT = 'src/runtime/routes/call-daemon.ts';
if (SOCKET_CLIENT in inputs) {
  const importers = Object.keys(inputs).filter((file) =>
    inputs[file].imports.some(({ path }) => path === SOCKET_CLIENT),
  );
  console.error(`The daemon can call its own socket, through ${importers.join(', ')}. Use context.use instead.`);
  process.exit(1);
}
