import { counted } from '../../base/text.ts';
import type { Diagnosis, Evidence, Finding } from '../../model/finding.ts';

export function placeOf({ file, line }: Evidence): string {
  return line === undefined ? file : `${file}:${line}`;
}

export function labelOf({ causedBy, severity, status }: Finding): string {
  if (causedBy) {
    return 'Symptom';
  }
  if (severity === 'warning') {
    return { standing: 'Warning', possible: 'Possible', passed: 'Over now' }[status];
  }
  return severity === 'fault' ? 'Fault' : 'Harmless';
}

/** The answer in a sentence or two. */
export function summaryOf({ verdict, findings, read }: Diagnosis): string {
  const scope = `Read ${counted(read.lines, 'line')} in ${counted(read.files, 'file')}.`;
  if (verdict === 'fault') {
    return `Root cause: ${findings[0]?.title}. ${scope}`;
  }
  if (verdict === 'unknown') {
    return `No known fault found. If something is wrong, the cause is unknown: start with the warnings and errors shown. ${scope}`;
  }
  return `No fault found. ${scope}`;
}
