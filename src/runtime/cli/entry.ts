import { Command } from 'commander';

/** A command as `--help` lists it. Its code is loaded only when it runs. */
export interface CommandEntry {
  readonly name: string;
  readonly summary: string;
  /** `all` is for a command that describes the others. */
  readonly load: () => Promise<{ define(command: Command, all: readonly CommandEntry[]): void }>;
}

/** Every command, loaded at once. */
export async function wholeProgram(all: readonly CommandEntry[]): Promise<Command> {
  const program = new Command('holdfast').option('--version').option('--verbose');
  for (const { name, summary, load } of all) {
    (await load()).define(program.command(name).description(summary), all);
  }
  return program;
}
