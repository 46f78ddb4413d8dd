import { Command } from 'commander';

/** The headings of `--help`. */
export const GROUPS = [
  'Build a cluster',
  'Look at a node',
  'Look after the cluster',
  'Change the cluster',
  'Back up and restore',
  'Find a fault',
  'Try it out',
  'Other',
] as const;

/** A command as `--help` lists it. Its code is loaded only when it runs. */
export interface CommandEntry {
  readonly name: string;
  readonly group: (typeof GROUPS)[number];
  readonly summary: string;
  /** `all` is for a command that describes the others. */
  readonly load: () => Promise<{ define(command: Command, all: readonly CommandEntry[]): void | Promise<void> }>;
}

/** Every command, loaded at once. */
export async function wholeProgram(all: readonly CommandEntry[]): Promise<Command> {
  const program = new Command('holdfast').option('--version').option('--verbose');
  program.option('--kubeconfig <file>').option('--context <name>').option('--node <name>');
  for (const { name, summary, load } of all) {
    await (await load()).define(program.command(name).description(summary), all);
  }
  return program;
}
