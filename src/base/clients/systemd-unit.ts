import { Failure } from '../errors.ts';

/** Lines of one section, in systemd's own syntax. A list repeats the key; undefined leaves it out. */
export type UnitSettings = Readonly<Record<string, string | number | readonly string[] | undefined>>;

export interface ServiceUnit {
  /** Plain text. */
  readonly description: string;
  /** An absolute path and its arguments, which reach the program exactly as given. */
  readonly command: readonly string[];
  readonly environment?: Readonly<Record<string, string>> | undefined;
  readonly unit?: UnitSettings | undefined;
  /** Write further commands, such as ExecStopPost, with `commandLine`. */
  readonly service?: UnitSettings | undefined;
  readonly install?: UnitSettings | undefined;
}

/** The first line of every unit that holdfast writes, by which it knows its own. */
export const UNIT_MARK = '# Written by holdfast, which replaces any change. Use a drop-in to add to it.';

export function renderUnit(unit: ServiceUnit): string {
  const environment = Object.entries(unit.environment ?? {}).map(([name, value]) => assignment(name, value));
  const sections = [
    section('Unit', { Description: plainText(unit.description), ...unit.unit }),
    section('Service', { ExecStart: commandLine(unit.command), Environment: environment, ...unit.service }),
    ...(unit.install ? [section('Install', unit.install)] : []),
  ];
  return `${UNIT_MARK}\n${sections.join('\n')}`;
}

/** The value of an Exec setting, with nothing left in it for systemd to split, unescape or expand. */
export function commandLine([program = '', ...args]: readonly string[]): string {
  // systemd refuses these characters in a program's path however they are quoted.
  if (!program.startsWith('/') || /[\p{Cc}"'\\$]/u.test(program)) {
    throw new Failure(`systemd cannot run ${JSON.stringify(program)}`, {
      fix: 'Use an absolute path without quotes, backslashes, "$" or control characters.',
    });
  }
  return [program, ...args].map((word) => quote(word.replace(/\$/g, '$$$$'))).join(' ');
}

/** For EnvironmentFile=, whose values systemd does not show to every user as it does those of Environment=. */
export function renderEnvironmentFile(environment: Readonly<Record<string, string>>): string {
  const lines = Object.entries(environment).map(([name, value]) => {
    if (/[\0\p{Noncharacter_Code_Point}]/u.test(value)) {
      throw new Failure(`the value of ${name} holds a character that systemd refuses in a variable`);
    }
    return `${variableName(name)}="${value.replace(/["\\$`]/g, '\\$&')}"\n`;
  });
  return lines.join('');
}

/** Variables are not expanded in Environment=, so "$" stays single there. */
function assignment(name: string, value: string): string {
  return quote(`${variableName(name)}=${value}`);
}

function variableName(name: string): string {
  if (!/^[A-Za-z_]\w*$/.test(name)) {
    throw new Failure(`${JSON.stringify(name)} cannot name an environment variable`);
  }
  return name;
}

function quote(word: string): string {
  if (word.includes('\0')) {
    throw new Failure(`${JSON.stringify(word)} holds a zero byte, which no argument or variable can`);
  }
  if (/^[\w@+=:,./-]+$/.test(word)) {
    return word;
  }
  // systemd drops a line that holds a noncharacter, but accepts the same bytes as escapes.
  const escaped = word
    .replace(/["\\]/g, '\\$&')
    .replace(/[\p{Cc}\p{Noncharacter_Code_Point}]/gu, (character) =>
      Buffer.from(character).toString('hex').replace(/../g, '\\x$&'),
    )
    .replaceAll('%', '%%');
  return `"${escaped}"`;
}

function plainText(text: string): string {
  return text.replace(/[\p{Cc}\\]/gu, ' ').replaceAll('%', '%%');
}

function section(name: string, settings: UnitSettings): string {
  const lines = Object.entries(settings).flatMap(([key, value]) =>
    [value ?? []].flat().map((item) => {
      const line = `${key}=${item}`;
      if (!/^[A-Za-z][A-Za-z0-9-]*$/.test(key) || /\p{Cc}|\\\s*$/u.test(line)) {
        throw new Failure(`${JSON.stringify(line)} is not a single systemd setting`);
      }
      return `${line}\n`;
    }),
  );
  return `[${name}]\n${lines.join('')}`;
}
