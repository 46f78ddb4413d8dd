import type { DoctorCheck } from '../../runtime/checks/doctor.ts';
import { preflightAgain } from './checks/preflight.ts';
import { resourceChecks } from './checks/resources.ts';

export const doctor: readonly DoctorCheck[] = [...resourceChecks, preflightAgain];
