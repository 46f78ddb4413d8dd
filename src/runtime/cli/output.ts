import { createInterface } from 'node:readline';
import { styleText } from 'node:util';
import { BadInput, Failure } from '../../base/errors.ts';
import type { Progress } from '../../base/progress.ts';
import { printable } from '../../base/text.ts';
import { asker, confirmWithAsker } from './asker.ts';

export interface JsonOption {
  readonly json?: boolean;
}

/** Prints a result to standard output. Control characters in it are shown, not obeyed. */
export function print(text = ''): void {
  process.stdout.write(`${printable(text)}\n`);
}

export type Colour = 'red' | 'yellow' | 'green' | 'dim' | 'bold';

/** Like `print`, in a colour where the terminal takes one and NO_COLOR is not set. */
export function printStyled(colour: Colour, text: string): void {
  process.stdout.write(`${styleText(colour, printable(text), { stream: process.stdout })}\n`);
}

export function printJson(value: unknown): void {
  writeJson(JSON.stringify(value, undefined, 2));
}

/** Prints one value of a stream, on one line. */
export function printJsonLine(value: unknown): void {
  writeJson(JSON.stringify(value));
}

function writeJson(json: string): void {
  // JSON.stringify escapes C0 controls but leaves these, which terminals also obey.
  const safe = json.replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  process.stdout.write(`${safe}\n`);
}

/** Prints a report as JSON with --json, and for people otherwise. */
export function report<T>(options: JsonOption, value: T, forPeople: (value: T) => void): void {
  if (options.json) {
    printJson(value);
  } else {
    forPeople(value);
  }
}

export function printTable(header: readonly string[], rows: readonly (readonly string[])[]): void {
  const lines = [header, ...rows].map((row) => row.map((cell) => printable(cell).replaceAll('\n', ' ')));
  const widths = header.map((_, column) => Math.max(...lines.map((line) => line[column]?.length ?? 0)));
  for (const line of lines) {
    const padded = line.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    print(padded.join('  ').trimEnd());
  }
}

/** Progress on standard error: a line for each step, and on a terminal a passing line of detail below it. */
export function terminalProgress(): Progress {
  const live = process.stderr.isTTY && process.env.TERM !== 'dumb';
  const erase = live ? '\x1b[K' : '';
  const line = (text: string): void => {
    process.stderr.write(`${erase}${printable(text)}\n`);
  };
  return {
    step: (message) => line(`[${process.uptime().toFixed(1).padStart(5)}s] ${message}`),
    warn: (message) => line(`warning: ${message}`),
    detail(message) {
      if (live) {
        process.stderr.write(`${erase}${`         ${printable(message)}`.slice(0, process.stderr.columns - 1)}\r`);
      }
    },
  };
}

interface ConfirmOptions {
  readonly yes?: boolean | undefined;
  /** A script goes ahead unasked. For a command from a laptop, it is the laptop's terminal that counts. */
  readonly onlyAtTerminal?: boolean | undefined;
  readonly signal?: AbortSignal;
}

/** Returns only if the user agrees, or gave --yes. */
export async function confirm(question: string, options: ConfirmOptions): Promise<void> {
  if (options.yes) {
    return;
  }
  if (asker) {
    return confirmWithAsker(question, options.onlyAtTerminal);
  }
  if (!process.stdin.isTTY) {
    if (options.onlyAtTerminal) {
      return;
    }
    throw new BadInput(`there is no terminal on which to ask "${question}"`, { fix: 'Pass --yes to agree.' });
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr, signal: options.signal });
  const answer = await new Promise<string>((resolve) => {
    // Ctrl-C and Ctrl-D close the prompt without an answer, which is a no.
    terminal.once('close', () => resolve(''));
    terminal.question(`${printable(question)} [y/N] `, resolve);
  });
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) {
    throw new Failure('cancelled; nothing was changed');
  }
}

/** The "Examples" section of a command's help, for `addHelpText('after', ...)`. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

/** A signal that aborts at Ctrl-C or SIGTERM, for a command that runs until it is stopped. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  process.once('SIGINT', () => controller.abort());
  process.once('SIGTERM', () => controller.abort());
  return controller.signal;
}
