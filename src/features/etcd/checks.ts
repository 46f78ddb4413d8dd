import type { DoctorCheck } from '../../runtime/checks/doctor.ts';
import type { PreflightCheck } from '../../runtime/checks/preflight.ts';
import { memberCheck } from './checks/member.ts';
import { etcdVersionCheck } from './checks/version.ts';

export const preflight: readonly PreflightCheck[] = [etcdVersionCheck];
export const doctor: readonly DoctorCheck[] = [memberCheck];
