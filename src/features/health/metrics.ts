import * as z from 'zod';
import { counter, type Family, gauge } from '../../base/prometheus.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { healthKeys } from './status.ts';

export async function metrics(context: Pick<NodeContext, 'status'>): Promise<Family[]> {
  const { programs, ...keys } = context.status();
  const { lostContainers, maintenance } = z.object(healthKeys).parse(keys);
  return [
    gauge('maintenance', 'Whether the node is in maintenance.', maintenance !== undefined),
    gauge(
      'program_ready',
      'Whether the program answers as ready.',
      programs.map(({ name, phase }) => [{ program: name }, Number(phase === 'ready')]),
    ),
    gauge(
      'program_phase',
      "The program's present phase.",
      programs.map(({ name, phase }) => [{ program: name, phase }, 1]),
    ),
    counter(
      'program_restarts',
      'Exits since boot, whoever caused them.',
      programs.map(({ name, restarts }) => [{ program: name }, restarts]),
    ),
    gauge('lost_containers', 'Containers that the runtime calls running, and that are dead.', lostContainers.length),
  ];
}
