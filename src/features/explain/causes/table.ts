import { CAUSE_GROUPS, CAUSES } from './catalogue.ts';

/** The text of docs/causes.md. The catalogue's test compares the two, and `vitest run --update` rewrites the page. */
export function describeCatalogue(): string {
  const sections = Object.entries(CAUSE_GROUPS).map(([heading, causes]) => {
    const rows = causes.map(({ id, severity, title, fix }) => {
      const advice = fix.replace(/"([^"]+)"/g, '`$1`').replaceAll('|', '\\|');
      return `| \`${id}\` | ${severity} | ${title} | ${advice} |\n`;
    });
    return `## ${heading}\n\n| id | Severity | Meaning | What to do |\n|---|---|---|---|\n${rows.join('')}`;
  });
  const introduction = `The ${CAUSES.length} ids that [\`explain\` and \`doctor\`](diagnose.md) report. The advice here is for kubeadm; a finding
gives that for the node's own distribution where it differs. This page is generated from \`src/features/explain/causes\`.\n`;
  return ['# Causes\n', introduction, ...sections].join('\n');
}
