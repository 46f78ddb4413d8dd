import { defineCheck, type PreflightCheck, warning } from '../../runtime/checks/preflight.ts';
import { loadRegistries, namedFiles } from './files.ts';

export const preflight: readonly PreflightCheck[] = [
  defineCheck(
    'registry-files',
    async ({ config }) => (namedFiles(config).length > 0 ? loadRegistries(config).faults : undefined),
    (faults) =>
      faults.map((fault) => warning(fault, 'Put the file in place. Until then, images are pulled without it.')),
  ),
];
