// Bundles src/ and its libraries into dist/, which then needs nothing but Node.
import { rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { licencesOf } from './licences.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const common = {
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // V8 keeps source text in memory, so white space costs every daemon. Names stay, for stack traces.
  minifyWhitespace: true,
  // They are gathered in LICENSES.txt. One character beyond Latin-1 would double the memory that a file's text takes.
  legalComments: 'none',
  lineLimit: 200,
  loader: { '.sh': 'text' },
  // Bundled CommonJS libraries call require() for Node's own modules.
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
  metafile: true,
  logLevel: 'warning',
};
const services = {
  daemon: 'src/app/daemon.ts',
  balancer: 'src/app/balancer.ts',
  'lab-hub': 'src/lab/hub/main.ts',
};

rmSync('dist', { recursive: true, force: true });
const builds = await Promise.all([
  // A command loads only its own share.
  build({ ...common, entryPoints: { cli: 'src/app/cli.ts' }, splitting: true }),
  // A service is one file, which starts faster than a hundred. What it imports lazily is still run lazily.
  build({ ...common, entryPoints: services }),
]);
const inputs = new Set(builds.flatMap(({ metafile }) => Object.keys(metafile.inputs)));
writeFileSync('dist/package.json', '{ "type": "module" }\n');
writeFileSync('dist/LICENSES.txt', licencesOf([...inputs]));

// The JSON Schema comes from the same definition that checks a config, so the two cannot drift apart.
const schemaWriter = await build({
  entryPoints: ['scripts/config-schema.ts'],
  bundle: true,
  write: false,
  format: 'esm',
  platform: 'node',
});
const { schema } = await import(`data:text/javascript,${encodeURIComponent(schemaWriter.outputFiles[0].text)}`);
writeFileSync('dist/config.schema.json', `${JSON.stringify(schema, undefined, 2)}\n`);
