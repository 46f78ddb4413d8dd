import { exists } from '../../base/files.ts';
import { runTasks, type Task } from '../../base/tasks.ts';
import { virtualAddressOf } from '../../model/config/virtual-address.ts';
import { paths } from '../../model/paths.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { AddOn, Part } from '../../runtime/feature.ts';
import { until } from '../../runtime/when.ts';
import type { Candidate } from './candidate.ts';

/** It is there for as long as the packet rules are, so that a later daemon takes them away. */
const GUARDED = `${paths.run}/virtual-address`;

export async function start(context: NodeContext): Promise<Part> {
  const { config, cluster } = context;
  let candidate: Candidate | undefined;
  const stand: Task = async (signal) => {
    const wasGuarded = await exists(GUARDED);
    await until([config], () => wasGuarded || config.value.api.virtualAddress !== undefined, signal);
    candidate = new (await import('./candidate.ts')).Candidate(context, GUARDED);
    await runTasks(signal, candidate.tasks);
  };
  const addOn: AddOn = {
    describe() {
      const address = virtualAddressOf(config.value, cluster.value);
      return address === undefined
        ? { id: 'virtual-address', state: 'off', summary: 'a drill holds no address' }
        : { id: 'virtual-address', state: 'on', summary: `${address} ${candidate?.describe() ?? 'is being set up'}` };
    },
    check: async () => (await candidate?.check()) ?? [],
  };
  return {
    tasks: [stand],
    get addOns() {
      return config.value.api.virtualAddress === undefined ? [] : [addOn];
    },
  };
}
