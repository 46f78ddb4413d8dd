// Time and peak memory of "backup" and "restore" as the cluster's data grows.
import { MiB } from '../src/base/input.ts';
import { MINUTE } from '../src/base/time.ts';
import { withLab } from '../test/support/lab.ts';
import type { TestNode } from '../test/support/node.ts';
import { printMarkdown, timed } from './support/measure.ts';

const COUNTS = [1000, 10_000];

/** Runs in the node. Makes ConfigMaps of 10 KiB of random text through the API. */
const LOADER = `
const [from, to] = process.argv.slice(2).map(Number);
const { readFileSync } = require('node:fs');
const { randomBytes } = require('node:crypto');
const https = require('node:https');
const leaf = readFileSync('/var/lib/holdfast/pki/admin.pem');
const agent = new https.Agent({ keepAlive: true, cert: leaf, key: leaf, ca: readFileSync('/var/lib/holdfast/pki/cluster-ca.crt') });
const create = (index) => new Promise((resolve, reject) => {
  const options = { method: 'POST', agent, headers: { 'content-type': 'application/json' } };
  https.request('https://127.0.0.1:6443/api/v1/namespaces/default/configmaps', options, (response) => {
    response.resume().on('end', () => (response.statusCode === 201 ? resolve() : reject(new Error(response.statusCode))));
  }).on('error', reject).end(JSON.stringify({ metadata: { name: 'load-' + index }, data: { text: randomBytes(7680).toString('base64') } }));
});
let next = from;
Promise.all(Array.from({ length: 32 }, async () => { while (next < to) await create(next++); })).then(() => agent.destroy());
`;

const PEAK =
  "process.on('exit', () => require('node:fs').writeFileSync('/root/peak', String(process.resourceUsage().maxRSS)));";
const NODE = '/var/lib/holdfast/releases/current/bin/node';

async function measure(server: TestNode, args: string): Promise<string[]> {
  const cli = `${NODE} --require /root/peak.cjs /var/lib/holdfast/releases/current/dist/cli.js`;
  const time = await timed(() => server.run(`${cli} ${args}`));
  const peak = Number(await server.run('cat /root/peak')) / 1024;
  return [`${(time / 1000).toFixed(1)} s`, `${peak.toFixed(0)} MiB`];
}

await withLab({ servers: 1 }, async (lab) => {
  const server = lab.node('server1');
  await server.write('/root/load.cjs', LOADER);
  await server.write('/root/peak.cjs', PEAK);
  await server.write('/root/passphrase', 'benchmark');
  const sizeOf = async (path: string): Promise<string> =>
    `${(Number(await server.run(`stat -c %s ${path}`)) / MiB).toFixed(0)} MiB`;
  const rows: string[][] = [];
  for (const [index, count] of COUNTS.entries()) {
    await server.run(`${NODE} /root/load.cjs ${COUNTS[index - 1] ?? 0} ${count}`, { timeout: 5 * MINUTE });
    const database = await sizeOf('/var/lib/holdfast/etcd/member/snap/db');
    const backup = await measure(server, 'backup --output /var/tmp/backup --passphrase-file /root/passphrase');
    const restore = await measure(server, 'restore /var/tmp/backup --passphrase-file /root/passphrase --yes');
    await lab.kubectl(`get configmap load-${count - 1}`);
    rows.push([count.toLocaleString('en'), database, await sizeOf('/var/tmp/backup'), ...backup, ...restore]);
  }
  printMarkdown(['Objects', 'etcd', 'Archive', 'Backup', 'Peak RSS', 'Restore to Ready', 'Peak RSS'], rows);
});
