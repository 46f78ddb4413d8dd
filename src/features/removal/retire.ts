import { PROGRAM_NAMES, unitOf } from '../../model/program.ts';
import { stopInOrder } from '../health/units.ts';

/** Stops the programs of a node that is no longer in the cluster. containerd stays, to stop the pods with. */
export function stopClusterPrograms(signal: AbortSignal): Promise<void> {
  return stopInOrder(PROGRAM_NAMES.filter((name) => name !== 'containerd').map(unitOf), signal);
}
