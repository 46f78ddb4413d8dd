// Whether anything is restarted while every core is busy and the API is under load. The argument is in minutes.
import { availableParallelism } from 'node:os';
import { MINUTE, monotonic, SECOND, sleep } from '../src/base/time.ts';
import { ports } from '../src/model/ports.ts';
import { pkiFiles } from '../src/runtime/pki/files.ts';
import { eventsOf, healthOf, untilHealthy } from '../test/support/faults.ts';
import { withLab } from '../test/support/lab.ts';
import { median, printMarkdown, runsWanted } from './support/measure.ts';

const minutes = runsWanted(10);
const SPINNERS = 4 * availableParallelism();
const CLIENTS = 16;

// Each client writes a 4 KiB ConfigMap and lists them all, without pause.
const LOAD = `
const [https, fs] = [require('https'), require('fs')];
const pem = fs.readFileSync('${pkiFiles.leaf('admin')}');
const agent = new https.Agent({ keepAlive: true, cert: pem, key: pem, ca: fs.readFileSync('${pkiFiles.authority('cluster')}') });
const base = 'https://127.0.0.1:${ports.api}/api/v1/namespaces/default/configmaps';
let served = 0;
const call = (method, path, body) => new Promise((done) => {
  const headers = { 'content-type': 'application/apply-patch+yaml' };
  const count = (answer) => answer.resume().on('close', () => done(served += answer.statusCode < 300));
  https.request(base + path, { method, agent, headers }, count).on('error', done).end(body);
});
setTimeout(() => { console.log(served); process.exit(); }, ${minutes * MINUTE});
for (let client = 0; client < ${CLIENTS}; client++) (async () => {
  for (let round = 0; ; round++) {
    const name = 'load-' + client;
    const map = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { text: String(round).padEnd(4096) } };
    await call('PATCH', '/' + name + '?fieldManager=load', JSON.stringify(map));
    await call('GET', '');
  }
})();`;

await withLab({ servers: 1 }, async (lab) => {
  const node = lab.node('server1');
  const before = await untilHealthy(node);
  const known = (await eventsOf(node)).length;
  for (let spinner = 0; spinner < SPINNERS; spinner++) {
    // One unit each, so that each weighs as much with the kernel's scheduler as a program does.
    await node.run(
      `systemd-run --quiet -p RuntimeMaxSec=${minutes * 60 + 10} -p CPUWeight=100 sh -c 'while :; do :; done'`,
    );
  }
  const load = node.run([process.execPath, '-e', LOAD], { timeout: (minutes + 2) * MINUTE });
  const pressures: number[] = [];
  let unready = 0;
  for (const end = monotonic() + minutes * MINUTE; monotonic() < end; await sleep(10 * SECOND)) {
    pressures.push(Number(/avg10=([\d.]+)/.exec(await node.run('cat /proc/pressure/cpu'))?.[1]));
    unready += (await healthOf(node)).healthy ? 0 : 1;
  }
  const served = await load;
  const after = await untilHealthy(node);
  const restarted = Object.entries(before).filter(([name, pid]) => after[name as keyof typeof after] !== pid);
  const events = (await eventsOf(node)).slice(known);
  printMarkdown(
    ['Minutes', 'CPU pressure', 'API requests served', 'Looks with a program not ready', 'Restarts', 'Events'],
    [
      [
        minutes,
        `${median(pressures).toFixed(0)}%`,
        served,
        `${unready} of ${pressures.length}`,
        restarted.length,
        events.length,
      ].map(String),
    ],
  );
  for (const { message } of events) {
    console.log(message);
  }
  process.exitCode = restarted.length > 0 ? 1 : 0;
});
