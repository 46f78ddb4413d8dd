import { expect, onTestFinished, test, vi } from 'vitest';
import { Watched } from '../../base/tasks.ts';
import type { Program, ProgramName } from '../../model/program.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Gate } from '../../runtime/feature.ts';
import { registerFeatures } from '../../runtime/features.ts';
import { waitUntil } from '../../runtime/parts.ts';
import type { Inputs } from '../../runtime/programs/inputs.ts';
import { components } from '../components/feature.ts';
import { names } from '../names/feature.ts';
import { podNetwork } from '../pod-network/feature.ts';
import { NO_HISTORY } from './history.ts';
import { describingPrograms } from './programs.ts';
import { unitText } from './units.ts';
import { judge, type Observed } from './verdict.ts';

function programOf(name: ProgramName, address = '192.0.2.1'): Program {
  const command = [`/bin/${name}`, address];
  return {
    name,
    description: name,
    command,
    environment: {},
    files: {},
    service: {},
    needs: [],
    probe: { kind: 'cri' },
  };
}

function newContext(gates: readonly Gate[] = []): NodeContext {
  const values = {
    node: { role: 'worker', address: '192.0.2.1' },
    cluster: {},
    config: {},
    installed: {},
    serials: {},
    programs: [],
  };
  const watched = Object.entries(values).map(([key, value]) => [key, new Watched(value)]);
  return { ...Object.fromEntries(watched), parts: [{ gates }] } as NodeContext;
}

/** Runs the task until the test ends. Returns every list that it publishes. */
function run(context: NodeContext, onLoad = (): void => {}): (readonly Program[])[] {
  const supplied = ['kubelet', 'containerd', 'etcd'] as const;
  const programs = async () => {
    onLoad();
    return { programs: ({ node }: Inputs) => supplied.map((name) => programOf(name, node.address)) };
  };
  registerFeatures([{ name: 'test', programs }]);
  const published: (readonly Program[])[] = [];
  context.programs.subscribe(() => published.push(context.programs.value));
  const stop = new AbortController();
  const done = describingPrograms(context)(stop.signal);
  onTestFinished(() => {
    stop.abort();
    return done;
  });
  return published;
}

function untilWaits(context: NodeContext, waits: readonly unknown[]): Promise<void> {
  const present = (): unknown[] => context.programs.value.map(({ waitingFor }) => waitingFor);
  return vi.waitFor(() => expect(present()).toEqual(waits), { timeout: 20_000 });
}

test("the first list that is published already holds etcd and the kubelet back, by the features' own gates", async () => {
  const parts = await Promise.all(
    [names, podNetwork, components].map(async ({ daemon }) => (await daemon?.load())?.start(newContext())),
  );
  const context = newContext(parts.flatMap((part) => part?.gates ?? []));
  const published = run(context);
  await untilWaits(context, ["its peers' names in the hosts file", undefined, 'the pod network']);
  expect(published[0]).toEqual(context.programs.value);
});

test('a program waits for each of its gates in turn, stays listed with the same unit, and is held for good once retired', async () => {
  const [network, images] = [new Watched(false), new Watched(false)];
  const context = newContext([waitUntil(network, 'kubelet', 'network'), waitUntil(images, 'kubelet', 'images')]);
  const published = run(context);
  await untilWaits(context, [undefined, undefined, 'network']);
  network.set(true);
  await untilWaits(context, [undefined, undefined, 'images']);
  images.set(true);
  await untilWaits(context, [undefined, undefined, undefined]);
  context.node.set({ ...context.node.value, retired: 'it was removed' });
  await untilWaits(context, Array(3).fill('the operator, since it was removed'));
  expect(new Set(published.map((programs) => programs.map(unitText).join())).size).toBe(1);
});

test('programs made from an address that changed meanwhile are never published', async () => {
  const context = newContext();
  const moved = { ...context.node.value, address: '192.0.2.2' };
  const published = run(context, () => context.node.set(moved));
  await untilWaits(context, [undefined, undefined, undefined]);
  expect(published.flat().map(({ command }) => command[1])).not.toContain('192.0.2.1');
});

test('a gate keeps a program from starting, and neither stops nor restarts one that runs', () => {
  const situation = {
    name: 'etcd',
    now: 0,
    history: NO_HISTORY,
    needs: [],
    waitingFor: 'its files',
    maintenance: false,
  } as const;
  const running: Observed = {
    kind: 'running',
    outdated: true,
    served: true,
    answer: { kind: 'ready', reason: '' },
    trouble: undefined,
  };
  expect(judge({ ...situation, observed: { kind: 'down' } })).toEqual({
    phase: 'waiting',
    reason: 'waiting for its files',
  });
  expect(judge({ ...situation, observed: running })).toEqual({ phase: 'ready', reason: '' });
});

test("a proxy's login is in no unit, and other variables stay where a drop-in can override them", () => {
  const unitWith = (HTTPS_PROXY: string): string =>
    unitText({ ...programOf('containerd'), environment: { HTTPS_PROXY, NO_PROXY: 'localhost' } });
  const unit = unitWith('http://me:hunter2@proxy');
  expect(unit).not.toContain('hunter2');
  expect(unit).toContain('\nEnvironmentFile=/var/lib/holdfast/programs/containerd/environment\n');
  expect(unit).toContain('\nEnvironment=NO_PROXY=localhost\n');
  expect(unitWith('http://proxy')).toContain('\nEnvironment=HTTPS_PROXY=http://proxy\n');
  expect(unitWith('http://proxy')).not.toContain('EnvironmentFile');
});
