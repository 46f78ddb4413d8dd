import { PROGRAM_NAMES } from '../../components/program.ts';
import { stopOnPurpose } from '../../health/units.ts';

/** Stops the programs of a node that is no longer in the cluster. containerd stays, to stop the pods with. */
export function stopClusterPrograms(signal: AbortSignal): Promise<void> {
  return stopOnPurpose(
    PROGRAM_NAMES.filter((name) => name !== 'containerd'),
    signal,
  );
}
