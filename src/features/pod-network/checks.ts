import type { DoctorCheck } from '../../runtime/checks/doctor.ts';
import { defineCheck, type PreflightCheck } from '../../runtime/checks/preflight.ts';
import { findUnwritable, judgeUnwritable } from '../preflight/checks/system.ts';
import { firewallCheck } from './checks/firewall.ts';
import { forwardingCheck } from './checks/forwarding.ts';
import { rangeChecks } from './checks/ranges.ts';
import { CNI_FILE } from './cni.ts';

const cniFileCheck = defineCheck(
  'writable',
  async ({ cluster }) => (cluster.network === 'none' ? undefined : findUnwritable(CNI_FILE)),
  judgeUnwritable,
);

export const preflight: readonly PreflightCheck[] = [cniFileCheck, ...rangeChecks, firewallCheck];
export const doctor: readonly DoctorCheck[] = [forwardingCheck];
