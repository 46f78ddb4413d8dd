import { showUnits } from '../../base/clients/systemd.ts';
import { PROGRAM_NAMES, unitOf } from '../../model/program.ts';
import { recordEvent } from '../../runtime/events.ts';
import { restartUnits } from '../../runtime/units.ts';

export interface Purpose {
  /** Completes "restarted kubelet, because ...". */
  readonly because: string;
  readonly requestedBy: string;
  readonly signal?: AbortSignal | undefined;
}

/** Restarts any units. For those of holdfast's programs, the timeline gets the reason in place of an unexplained exit. */
export async function restartOnPurpose(units: readonly string[], purpose: Purpose): Promise<void> {
  const { because, requestedBy, signal } = purpose;
  for (const unit of await showUnits(units, signal)) {
    const component = PROGRAM_NAMES.find((name) => unitOf(name) === unit.name);
    if (component && unit.pid) {
      const message = `restarted ${component}, because ${because}`;
      await recordEvent({ component, action: 'restarted', message, requestedBy });
    }
  }
  await restartUnits(units, { signal });
}
