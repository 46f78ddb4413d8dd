import { type DoctorCheck, onHoldfast } from '../../runtime/checks/doctor.ts';
import { runtimeChecks } from './checks/runtime.ts';
import { serviceChecks } from './checks/services.ts';

// Loaded late: it needs the catalogue of causes, and preflight, which loads every feature's checks, does not.
const daemonsView = onHoldfast("the holdfast daemon's view", async (signal) =>
  (await import('./checks/daemon.ts')).askDaemonsView(signal),
);

export const doctor: readonly DoctorCheck[] = [...serviceChecks, daemonsView, ...runtimeChecks];
