import * as z from 'zod';
import { counter, type Family, gauge, type Sample } from '../../base/prometheus.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { healthKeys } from './status.ts';

export async function metrics(context: Pick<NodeContext, 'status'>): Promise<Family[]> {
  const { programs, ...keys } = context.status();
  const { lostContainers, maintenance } = z.object(healthKeys).parse(keys);
  const ready = programs.map(({ name, phase }): Sample => [{ program: name }, Number(phase === 'ready')]);
  const phases = programs.map(({ name, phase }): Sample => [{ program: name, phase }, 1]);
  const exits = programs.map(({ name, restarts }): Sample => [{ program: name }, restarts]);
  return [
    gauge('maintenance', 'Whether the node is in maintenance.', maintenance !== undefined),
    gauge('program_ready', 'Whether the program answers as ready.', ready),
    gauge('program_phase', "The program's present phase.", phases),
    counter('program_restarts', 'Exits since boot, whoever caused them.', exits),
    gauge('lost_containers', 'Containers that the runtime calls running, and that are dead.', lostContainers.length),
  ];
}
