// npm run bench [NAME [ARGUMENTS]]: runs bench/NAME.ts, or every benchmark.
import { readdirSync } from 'node:fs';
import {
  build,
  fetchSeaweed,
  installLibraries,
  installPackages,
  LAB_PACKAGES,
  runAsRoot,
  unpackPrograms,
} from './setup.mjs';

const known = readdirSync('bench').flatMap((file) => (file.endsWith('.ts') ? [file.slice(0, -3)] : []));
const [wanted, ...args] = process.argv.slice(2);
if (wanted !== undefined && !known.includes(wanted)) {
  console.error(`error: there is no benchmark "${wanted}". There are: ${known.join(', ')}`);
  process.exit(2);
}

installLibraries();
installPackages([...LAB_PACKAGES, 'procps', 'haproxy', 'openssh-client', 'libwrap0', 'sudo']);
unpackPrograms({ serf: 'serf', sshd: 'openssh-server' });
fetchSeaweed();
build();

// Node reads these certificates at every start, which would be timed as the product's own cost.
delete process.env.NODE_EXTRA_CA_CERTS;
for (const name of wanted ? [wanted] : known) {
  console.log(`\n## ${name}\n`);
  runAsRoot('A benchmark', [process.execPath, '--import=tsx', `bench/${name}.ts`, ...args]);
}
