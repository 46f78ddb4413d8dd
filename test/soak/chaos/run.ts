import { readFile } from 'node:fs/promises';
import { Kubernetes } from '../../../src/base/clients/kubernetes.ts';
import { messageOf, succeeds } from '../../../src/base/errors.ts';
import { MINUTE, monotonic, SECOND } from '../../../src/base/time.ts';
import { describeLab } from '../../../src/lab/protocol.ts';
import { pkiFiles, splitLeaf } from '../../../src/runtime/pki/files.ts';
import { eventually } from '../../support/eventually.ts';
import type { LabOptions, TestLab } from '../../support/lab.ts';
import { PREPARE } from './activities.ts';
import { deployApplication } from './application.ts';
import { deployCanaries, replaceCanary } from './canaries.ts';
import { untilHealthy, untilRunning } from './checks.ts';
import { inflict } from './faults.ts';
import { describeStrikes, RESTARTS_PROGRAMS, type Round, roleOf, type Strike, WITNESS, WORKERS } from './schedule.ts';
import { measureUsage, type Usages, untilFlat } from './usage.ts';
import { type Tally, Watch } from './watch.ts';
import type { World } from './world.ts';

export function soakLab(servers: number): LabOptions {
  // Preflight wants 2 GiB of free disk.
  return { servers, workers: WORKERS.length, diskMiB: 2304 };
}

export interface Recovery extends Tally {
  readonly round: Round;
  readonly struck: readonly Strike[];
  /** Milliseconds for the whole round, and from the end of its faults and activity until the cluster was whole. */
  readonly lasted: number;
  readonly took: number;
  readonly usage: Usages;
}

export interface SoakOptions {
  readonly hasApplication: boolean;
  readonly say?: (line: string) => void;
}

/** Work that waits for every server to be ready gets this long between two waves. */
const BREATH = { timeout: 6 * SECOND, interval: SECOND };

/** Strikes wave after wave until the round's activity is done, and gives the faults. */
async function strike(world: World, watch: Watch, round: Round, say: SoakOptions['say']): Promise<Strike[]> {
  watch.excused.clear();
  const { command = async () => {}, assertDone = async () => {} } = await PREPARE[round.activity](world, round);
  let succeeded = succeeds(command());
  const struck: Strike[] = [];
  for (const wave of round.waves) {
    say?.(`  ${describeStrikes(wave)}`);
    const isOperators = round.activity === 'join' || round.activity === 'renewal';
    for (const { node } of wave.filter(({ fault }) => isOperators || RESTARTS_PROGRAMS.includes(fault))) {
      watch.excused.add(node);
    }
    await Promise.all(wave.map((each) => inflict(world, each)));
    struck.push(...wave);
    if (!(await succeeded)) {
      await eventually(command, { timeout: 2 * MINUTE, interval: 2000 });
      succeeded = Promise.resolve(true);
    }
    if (round.waves.length === 1) {
      break;
    }
    await untilRunning(world, wave);
    watch.assertKept();
    const left = await eventually(assertDone, BREATH).then(() => undefined, messageOf);
    if (left === undefined) {
      break;
    }
    say?.(`  not done: ${left.slice(0, 200)}`);
    watch.excused.clear();
  }
  await eventually(assertDone, { timeout: (round.activity === 'rotation' ? 8 : 3) * MINUTE, interval: 2000 });
  return struck;
}

/** With an admin's credentials as they stand on a server, since a rotation ends the old ones. */
async function connectAdmin(lab: TestLab): Promise<Kubernetes> {
  const root = `/proc/${(await lab.node(WITNESS).state()).pid}/root`;
  const read = (path: string): Promise<string> => readFile(root + path, 'utf8');
  return new Kubernetes({
    server: `https://127.0.0.1:${(await describeLab(lab.files)).apiPort}`,
    credentials: async () => ({
      ca: await read(pkiFiles.authority('cluster')),
      ...splitLeaf(await read(pkiFiles.leaf('admin'))),
    }),
  });
}

/** Plays the rounds on a lab made from `soakLab`, and throws at the first broken promise. */
export async function* soak(lab: TestLab, rounds: Iterable<Round>, options: SoakOptions): AsyncGenerator<Recovery> {
  const { hasApplication, say } = options;
  const nodes = (await lab.nodes()).map(({ name }) => name);
  const servers = nodes.filter((name) => roleOf(name) === 'server');
  const names = new Map(nodes.map((name) => [name, name]));
  const world: World = { lab, api: await connectAdmin(lab), names, servers, hasApplication };
  const watch = new Watch(world);
  const stop = new AbortController();
  const watching = watch.run(stop.signal);
  try {
    await deployCanaries(world);
    // Each roll-out would otherwise spend a minute on watching its first node.
    await lab.kubectl('patch machineconfigpools master worker --type=merge --patch={"spec":{"firstMinHealthy":"2s"}}');
    if (hasApplication) {
      await deployApplication(world);
      await watch.conclude(monotonic());
    }
    await untilHealthy(world, WITNESS);
    const start = await measureUsage(world);
    for (const round of rounds) {
      const began = monotonic();
      const struck = await strike(world, watch, round, say);
      const lifted = monotonic();
      await untilHealthy(world, round.operator);
      const hit = new Set(struck.map(({ node }) => names.get(node) ?? node));
      await Promise.all([...hit].map((name) => replaceCanary(world, name)));
      const tally = await watch.conclude(lifted);
      const took = monotonic() - lifted;
      const usage = await untilFlat(world, start);
      yield { round, struck, lasted: monotonic() - began, took, usage, ...tally };
    }
  } finally {
    stop.abort();
    await watching;
  }
}
