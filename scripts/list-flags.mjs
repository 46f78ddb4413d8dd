// Rewrites the names that "holdfast import" checks flags against, from the programs' own help.
// Usage: node scripts/list-flags.mjs VERSION FOLDER, where FOLDER holds each program's --help output as PROGRAM.help.
import { readFileSync, writeFileSync } from 'node:fs';

const PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kube-proxy'];
const [version, folder] = process.argv.slice(2);
const helpOf = (program) => readFileSync(`${folder}/${program}.help`, 'utf8');
const namesIn = (text, pattern) => [...new Set([...text.matchAll(pattern)].map(([, name]) => name))].sort().join(' ');

const known = {
  version,
  flags: Object.fromEntries(PROGRAMS.map((name) => [name, namesIn(helpOf(name), /^ {2,6}(?:-\w, )?--([\w.-]+)/gm)])),
  featureGates: namesIn(PROGRAMS.map(helpOf).join('\n'), /(\w+)=true\|false \(/g),
  admissionPlugins: /--admission-control strings.*Comma-delimited list of: ([\w, ]+)\./
    .exec(helpOf('kube-apiserver'))[1]
    .replaceAll(',', ''),
};
writeFileSync(
  new URL('../src/features/import/known.json', import.meta.url),
  `${JSON.stringify(known, undefined, 2)}\n`,
);
