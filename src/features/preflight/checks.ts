import type { PreflightCheck } from '../../runtime/checks/preflight.ts';
import { conflictChecks } from './checks/conflicts.ts';
import { kernelChecks } from './checks/kernel.ts';
import { resourceChecks } from './checks/resources.ts';
import { serverChecks } from './checks/server.ts';
import { systemChecks } from './checks/system.ts';

export const preflight: readonly PreflightCheck[] = [
  ...systemChecks,
  ...kernelChecks,
  ...resourceChecks,
  ...conflictChecks,
  ...serverChecks,
];
