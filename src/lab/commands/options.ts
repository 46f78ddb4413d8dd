import type { Command } from 'commander';
import { type Lab, labNamed } from '../layout.ts';

/** A verb of `holdfast lab`. Each takes --name, before or after the verb. */
export function verb(parent: Command, name: string, summary: string): Command {
  return parent
    .command(name)
    .description(summary)
    .option('--name <name>', 'which lab (default: $HOLDFAST_LAB, or "default")');
}

export function chosenName(command: Command): string | undefined {
  return command.optsWithGlobals<{ name?: string }>().name;
}

export function chosenLab(command: Command): Lab {
  return labNamed(chosenName(command));
}
