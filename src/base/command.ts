import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { access, constants } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { codeOf, Failure, succeeds } from './errors.ts';
import { MiB, readLimited } from './input.ts';
import { MINUTE, withDeadline } from './time.ts';

export interface CommandOptions {
  readonly input?: string | Uint8Array;
  /** One minute by default. The command is killed when it passes. */
  readonly timeout?: number;
  readonly signal?: AbortSignal | undefined;
  /** Added to this process's environment. */
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  /** An open file of this process, which the command gets as its descriptor 3. */
  readonly descriptor?: number;
}

export interface CommandResult {
  /** Undefined when a signal ended the command. */
  readonly code: number | undefined;
  readonly stdout: string;
  readonly stderr: string;
}

export class CommandMissing extends Failure {}

const OUTPUT_LIMIT = 64 * MiB;

/** The PATH that systemd gives its units. */
export const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** The user's PATH and then the system's, since sudo and cron often leave the sbin folders out. */
export function searchPath(): string {
  return process.env.PATH ? `${process.env.PATH}:${SYSTEM_PATH}` : SYSTEM_PATH;
}

/** Where a program is installed. By default it is looked for where a unit would find it. */
export async function findProgram(name: string, path: string = SYSTEM_PATH): Promise<string | undefined> {
  for (const folder of path.split(':').filter(Boolean)) {
    if (await succeeds(access(join(folder, name), constants.X_OK))) {
      return join(folder, name);
    }
  }
  return undefined;
}

/** Runs a program with no shell in between, and gives its result whatever its exit code. */
export function tryCommand(argv: readonly string[], options: CommandOptions = {}): Promise<CommandResult> {
  const [program = '', ...args] = argv;
  const what = describe(argv);
  return withDeadline({ what, timeout: options.timeout ?? MINUTE, signal: options.signal }, async (signal) => {
    const child = spawn(program, args, {
      env: { ...process.env, PATH: searchPath(), LC_ALL: 'C', ...options.env },
      cwd: options.cwd,
      stdio: ['pipe', 'pipe', 'pipe', ...(options.descriptor === undefined ? [] : [options.descriptor])],
      signal,
      killSignal: 'SIGKILL',
    }) as ChildProcessWithoutNullStreams;
    const exit = new Promise<number | null>((resolve, reject) => {
      child.on('close', resolve);
      child.on('error', (cause) => {
        reject(codeOf(cause) === 'ENOENT' ? new CommandMissing(`${program} is not installed`, { cause }) : cause);
      });
    });
    // A command may exit without reading its input; its exit code tells the story.
    child.stdin.on('error', () => {});
    child.stdin.end(options.input);
    const [code, stdout, stderr] = await Promise.all([
      exit,
      readLimited(child.stdout, OUTPUT_LIMIT, `the output of ${what}`),
      readLimited(child.stderr, OUTPUT_LIMIT, `the output of ${what}`),
    ]);
    return { code: code ?? undefined, stdout: stdout.toString(), stderr: stderr.toString() };
  });
}

/** Runs a program and gives its standard output. A failure carries the program's own last words. */
export async function runCommand(argv: readonly string[], options: CommandOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await tryCommand(argv, options);
  if (code !== 0) {
    const said = (stderr.trim() || stdout.trim()).split('\n').slice(-10).join('\n');
    const how = code === undefined ? 'was killed' : `failed with exit code ${code}`;
    throw new Failure(`${describe(argv)} ${how}${said ? `: ${said}` : ''}`);
  }
  return stdout;
}

function describe([program = '', ...args]: readonly string[]): string {
  return `"${[basename(program), ...args].join(' ').slice(0, 120)}"`;
}
