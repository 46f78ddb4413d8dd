import { someOf } from '../../base/text.ts';
import type { Diagnosis, Evidence, Finding } from '../../model/finding.ts';
import { type Colour, print, printStyled, printTable } from '../../runtime/cli/output.ts';
import { labelOf, placeOf, summaryOf } from './wording.ts';

const COLOURS: Readonly<Record<Finding['severity'], Colour>> = { fault: 'red', warning: 'yellow', noise: 'green' };
const MOST_SKIPPED = 12;

/** "unknown" is no clean bill of health. */
export function exitCodeOf({ verdict }: Pick<Diagnosis, 'verdict'>): number {
  return verdict === 'no-fault' ? 0 : 1;
}

function printWrapped(indent: string, text: string): void {
  const width = Math.min(process.stdout.columns || 110, 110) - indent.length;
  let line = '';
  for (const word of text.split(' ')) {
    if (line !== '' && line.length + word.length >= width) {
      print(indent + line);
      line = '';
    }
    line = line === '' ? word : `${line} ${word}`;
  }
  print(indent + line);
}

function printEvidence(indent: string, evidence: Evidence): void {
  printStyled('dim', `${indent}${placeOf(evidence)}: ${evidence.text.replaceAll('\n', ' ')}`);
}

export function printFinding(finding: Finding): void {
  const { causedBy, severity, count, hosts } = finding;
  const margin = causedBy ? '    ' : '';
  const indent = `${margin}  `;
  const where = hosts.length > 0 ? ` on ${someOf(hosts, 5)}` : '';
  const times = count > 1 ? `, seen ${count} times` : '';
  printStyled(COLOURS[severity], `${margin}${labelOf(finding)}: ${finding.title} [${finding.id}${where}${times}]`);
  if (finding.note) {
    printWrapped(indent, finding.note);
  }
  for (const evidence of finding.evidence.slice(0, causedBy || severity === 'noise' ? 1 : undefined)) {
    printEvidence(indent, evidence);
  }
  if (!causedBy) {
    printWrapped(indent, `${severity === 'noise' ? 'Why' : 'Fix'}: ${finding.fix}`);
  }
  print();
}

export function printSkipped(heading: string, skipped: Diagnosis['skipped']): void {
  for (const { what, reason } of skipped.slice(0, MOST_SKIPPED)) {
    printStyled('yellow', `${heading} ${what}: ${reason}`);
  }
  if (skipped.length > MOST_SKIPPED) {
    print(`${skipped.length - MOST_SKIPPED} more were skipped; --json lists them.`);
  }
}

export function printDiagnosis(diagnosis: Diagnosis, skippedHeading = 'Skipped'): void {
  const { findings, passed, unexplained, verdict } = diagnosis;
  findings.forEach(printFinding);
  if (verdict === 'unknown' && unexplained.length > 0) {
    printStyled('bold', 'The most frequent errors that no known cause explains:');
    for (const { count, example } of unexplained) {
      printEvidence(`${String(count).padStart(6)} × `, example);
    }
    print();
  }
  if (passed.length > 0) {
    printWrapped('', `Seen only in passing, as on healthy nodes: ${passed.map(({ id }) => id).join(', ')}.`);
  }
  printSkipped(skippedHeading, diagnosis.skipped);
  printStyled('bold', summaryOf(diagnosis));
}

export function printTimeline({ timeline }: Diagnosis): void {
  print();
  printTable(
    ['TIME', 'HOST', 'WHAT', 'WHERE'],
    timeline.map((entry) => {
      const what = entry.kind === 'marker' ? entry.id : `${entry.id} ${entry.kind}`;
      return [entry.time ?? '-', entry.host ?? '-', what, placeOf(entry)];
    }),
  );
}
