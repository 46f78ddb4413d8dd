import { showUnits } from '../../clients/systemd.ts';
import { PROGRAM_NAMES, unitOf } from '../../components/program.ts';
import { intendExit } from '../../health/exits.ts';
import { stopInOrder } from '../../health/units.ts';

/** Stops the programs of a node that is no longer in the cluster. containerd stays, for a reset to stop the pods with. */
export async function stopClusterPrograms(signal: AbortSignal): Promise<void> {
  const units = PROGRAM_NAMES.filter((name) => name !== 'containerd').map(unitOf);
  const running = (await showUnits(units, signal)).filter(({ pid }) => pid);
  for (const { invocation } of running) {
    await intendExit(invocation);
  }
  await stopInOrder(
    running.map(({ name }) => name),
    signal,
  );
}
