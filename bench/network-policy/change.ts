// Runs in a network namespace of its own, with the daemon's V8 flags. A stand-in for the API tells of a change, and the
// clock runs through the server's half, the node's half and the real nft. Prints the times as JSON.
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Kubernetes } from '../../src/base/clients/kubernetes.ts';
import { runTasks, Watched } from '../../src/base/tasks.ts';
import { monotonic, sleep } from '../../src/base/time.ts';
import { compile } from '../../src/features/network-policy/compile.ts';
import { Directory } from '../../src/features/network-policy/directory.ts';
import { linkOf } from '../../src/features/network-policy/model/random.ts';
import { podFactsIn } from '../../src/features/network-policy/objects.ts';
import { Tables } from '../../src/features/network-policy/tables.ts';
import { viewSchema } from '../../src/features/network-policy/view.ts';
import { configSchema } from '../../src/model/config/schema.ts';
import { MemberBook, membersFile } from '../../src/runtime/members.ts';
import { timed } from '../support/measure.ts';
import { NAMESPACES, NODES, podAt, policyOf, type Shape } from './clusters.ts';

const [shape, runs] = [process.argv[2] as Shape, Number(process.argv[3])];
const pods = Array.from({ length: 1000 }, (_, index) => podAt(index));
const collections: Record<string, object[]> = {
  pods,
  networkpolicies: Array.from({ length: 200 }, (_, app) => policyOf(app, shape)),
  namespaces: NAMESPACES.map((name) => ({ metadata: { name, labels: { name } } })),
};
const watches = new Map<string, ServerResponse>();
const server = createServer((request, response) => {
  const [, kind = ''] = /(\w+)\?/.exec(request.url ?? '') ?? [];
  if (request.url?.includes('watch=true')) {
    watches.set(kind, response);
    response.flushHeaders();
    // A watch that is silent for a minute is taken for dead.
    setInterval(() => response.write('\n'), 10_000);
  } else {
    response.end(JSON.stringify({ metadata: { resourceVersion: '1' }, items: collections[kind] }));
  }
});
await once(server.listen(0, '127.0.0.1'), 'listening');

const directory = new Directory({
  api: new Kubernetes({
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    credentials: async () => ({ ca: '' }),
  }),
  config: new Watched(configSchema.parse({})),
  agreed: new Watched<readonly string[] | undefined>([]),
  members: new MemberBook(
    membersFile,
    NODES.map((node) => ({ ...node, role: 'worker', generation: 0, publicKey: '' })),
  ),
});
const { signal } = new AbortController();
void runTasks(signal, [directory.run, ...directory.watches]);

const attachments = pods
  .flatMap((pod) => podFactsIn(pod) ?? [])
  .filter(({ node }) => node === 'node0')
  .map(({ key, address = '' }) => ({ key, address, link: linkOf(address) }));
const site = { podRange: '10.244.0.0/24', clusterRange: '10.244.0.0/16', attachments };
const tables = new Tables();
let known: string | undefined;

async function takeNextView(): Promise<void> {
  const { digest, view } = await directory.answer('node0', known, signal);
  known = digest;
  await tables.write(compile(viewSchema.parse(JSON.parse(JSON.stringify(view))), site));
}

/** The other nodes ask first, so that this one is served last. */
async function timeChange(kind: string, object: object): Promise<number> {
  const others = new AbortController();
  for (const { name } of NODES.slice(1)) {
    const { digest } = await directory.answer(name, undefined, signal);
    directory.answer(name, digest, others.signal).catch(() => {});
  }
  const taken = takeNextView();
  await sleep(500);
  const start = monotonic();
  watches.get(kind)?.write(`${JSON.stringify({ type: 'MODIFIED', object })}\n`);
  await taken;
  others.abort();
  return monotonic() - start;
}

const times = { first: [await timed(takeNextView)], policy: [] as number[], pod: [] as number[] };
for (let run = 1; run <= runs; run++) {
  times.policy.push(await timeChange('networkpolicies', policyOf(0, shape, 9000 + run)));
  const moved = podAt(1);
  times.pod.push(await timeChange('pods', { ...moved, status: { podIP: `10.244.1.${200 + (run % 2)}` } }));
}
console.log(JSON.stringify(times));
process.exit();
