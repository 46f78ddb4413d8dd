import type { Command, Option, OptionValues } from 'commander';

export interface Flag {
  readonly option: Option;
  /** As it was typed. Undefined for a flag without one. */
  readonly value: string | undefined;
}

/** A command line that has been parsed, and can be spelled again for another holdfast. */
export interface Invocation {
  /** Such as "rollout status". */
  readonly path: string;
  /** Each word of the path, with the flags that followed it. */
  readonly levels: readonly { readonly name: string; readonly flags: readonly Flag[] }[];
  readonly operands: readonly string[];
  readonly options: OptionValues;
}

/** Notes the flags of a command and those below it as they are parsed. Gives the function that reads the notes. */
export function noteFlags(top: Command): (chosen: Command) => Invocation {
  const noted = new Map<Command, Flag[]>();
  const listen = (command: Command): void => {
    const flags: Flag[] = [];
    noted.set(command, flags);
    for (const option of command.options) {
      command.on(`option:${option.name()}`, (value?: string | null) =>
        flags.push({ option, value: value ?? undefined }),
      );
    }
    command.commands.forEach(listen);
  };
  listen(top);
  const levelsOf = (command: Command | null): Invocation['levels'] => {
    const flags = command && noted.get(command);
    return command && flags ? [...levelsOf(command.parent), { name: command.name(), flags }] : [];
  };
  return (chosen) => {
    const levels = levelsOf(chosen);
    const path = levels.map(({ name }) => name).join(' ');
    return { path, levels, operands: chosen.args, options: chosen.optsWithGlobals() };
  };
}

export function flagsOf({ levels }: Invocation): Flag[] {
  return levels.flatMap(({ flags }) => flags);
}

/** The words that parse to the same, with `valuesOf` in place of each flag's value. No value can pass for a flag. */
export function spell(
  { levels, operands }: Invocation,
  valuesOf: (flag: Flag) => readonly (string | undefined)[] = ({ value }) => [value],
): string[] {
  const spellFlag = (flag: Flag): string[] =>
    valuesOf(flag).map((value) => `${flag.option.long}${value === undefined ? '' : `=${value}`}`);
  const words = levels.flatMap(({ name, flags }) => [name, ...flags.flatMap(spellFlag)]);
  return operands.length > 0 ? [...words, '--', ...operands] : words;
}
