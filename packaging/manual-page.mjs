import { SUMMARY, version } from './facts.mjs';
import { importSource } from './source.mjs';

function roff(text) {
  return `\\&${text.replaceAll('\\', '\\e').replaceAll('-', '\\-')}`;
}

/** holdfast(1). It is made from the list of commands, so it cannot fall behind. */
export async function manualPage() {
  const { commands } = await importSource('app/commands.ts');
  const entries = commands.flatMap(({ name, group, summary }, index) => [
    ...(group === commands[index - 1]?.group ? [] : [`.SS ${group}`]),
    `.TP\n.B ${roff(name)}\n${roff(summary)}`,
  ]);
  return `.TH HOLDFAST 1 "" "holdfast ${version}"
.SH NAME
holdfast \\- ${SUMMARY}
.SH SYNOPSIS
.B holdfast
.I command
.RI [ options ]
.SH COMMANDS
Each shows its options and examples with
.BR \\-\\-help .
${entries.join('\n')}
.SH EXIT STATUS
0 if the command did its work and found no fault, 1 if it failed or found one,
and 2 if the command line or an input is wrong.
.SH SEE ALSO
The manual starts at
.IR /usr/share/doc/holdfast/README.md .
`;
}
