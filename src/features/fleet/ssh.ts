// A host, as root, through the user's own ssh. It logs in once, and every later command shares that connection.
import type { Readable } from 'node:stream';
import { runCommand } from '../../base/command.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { MINUTE } from '../../base/time.ts';
import { BEGIN, END, scriptOf, type Verb } from './script.ts';
import { NotLetIn, type Session, startSession } from './session.ts';

export interface SshOptions {
  /** For ssh's -F. */
  readonly config?: string | undefined;
  /** Lets one host at a time use the terminal. Undefined if there is none. */
  readonly inTurn?: (<T>(work: () => Promise<T>) => Promise<T>) | undefined;
  /** The password to try for sudo, if there is a way to get one. It is told the last that this host refused. */
  readonly password?: ((destination: string, refused?: string) => Promise<string | undefined>) | undefined;
}

export interface Call {
  /** Its arguments, each of one line. */
  readonly lines?: readonly string[];
  readonly body?: Readable;
  readonly timeout?: number;
  readonly onLine?: (line: string) => void;
}

export interface Connection {
  call(verb: Verb, call?: Call): Promise<string>;
  /** For a verb that answers, and then clears up after itself when it is ended or the connection closes. */
  hold(verb: Verb, call?: Call): Promise<Session>;
  close(): Promise<void>;
}

export interface Target {
  readonly destination: string;
  /** The name or address that the user's ssh config makes of it. */
  readonly hostname: string;
  readonly args: readonly string[];
}

const SCRIPT_MARK = 'holdfast-fleet-script:';

// The login shell reads these. Single quotes without a backslash, "!" or newline mean the same to sh, zsh, fish and csh.
const HOLD_OPEN = `sh -c 'echo ${BEGIN}; echo ${END}; exec cat'`;
/** It passes over a password for which sudo did not ask. */
const READ_SCRIPT = `while read -r line; do case $line in ${SCRIPT_MARK}*) eval "$(printf %b "\${line#*:}")"; exit;; esac; done; echo ${BEGIN}; echo ${END}`;

function asRoot(password: string | undefined): string {
  const sudo = password === undefined ? 'sudo -n' : 'sudo -k -S -p ""';
  return `sh -c 'if [ "$(id -u)" = 0 ]; then exec sh -c "$0"; fi; exec ${sudo} sh -c "$0"' '${READ_SCRIPT}'`;
}

function settings(...options: string[]): string[] {
  return options.flatMap((option) => ['-o', option]);
}

/** Asks ssh what it would do, and adds only what the user's config leaves open or what would break a script. */
export async function targetOf(destination: string, { config }: SshOptions): Promise<Target> {
  const given = config === undefined ? [] : ['-F', config];
  const shown = await runCommand(['ssh', ...given, '-G', '--', destination]);
  const value = (key: string): string | undefined => new RegExp(`^${key} (.*)$`, 'm').exec(shown)?.[1];
  const added = settings(
    ...['RemoteCommand=none', 'ClearAllForwardings=yes', 'ControlPersist=no'],
    ...(value('connecttimeout') === 'none' ? ['ConnectTimeout=15'] : []),
    ...(value('serveraliveinterval') === '0' ? ['ServerAliveInterval=10'] : []),
    // Whoever takes new keys unasked still gives no token to a host whose key has changed.
    ...(value('stricthostkeychecking') === 'false' ? ['StrictHostKeyChecking=accept-new'] : []),
  );
  return { destination, hostname: value('hostname') ?? destination, args: [...given, '-T', ...added] };
}

const ADVICE: readonly (readonly [RegExp, string])[] = [
  [
    /has changed/i,
    'Its key is not the one that you know. If it was installed anew, drop the old with "ssh-keygen -R".',
  ],
  [/host key verification/i, 'Log in once with ssh to check its key, or run this on a terminal, where ssh asks.'],
  [/permission denied \(/i, 'Load its key with "ssh-add", or name the key and the user in ~/.ssh/config.'],
  [/password is required/i, 'Pass --sudo-password-file, or run this on a terminal, where it is asked for.'],
  [/sudo/, 'Log in as root, or as a user whom sudo lets run any command without a terminal.'],
];

function advised(error: unknown): unknown {
  const fix = error instanceof NotLetIn ? ADVICE.find(([pattern]) => pattern.test(error.message))?.[1] : undefined;
  return fix ? new Failure(messageOf(error), { fix, cause: error }) : error;
}

function says(error: unknown, pattern: RegExp): boolean {
  return error instanceof NotLetIn && pattern.test(error.message);
}

function logIn({ destination, args }: Target, socket: string, { inTurn }: SshOptions): Promise<Session> {
  const attempt = (mayAsk: boolean): Promise<Session> => {
    const own = settings('ControlMaster=yes', `ControlPath=${socket}`, ...(mayAsk ? [] : ['BatchMode=yes']));
    const timeout = (mayAsk ? 10 : 2) * MINUTE;
    return startSession([...args, ...own, '--', destination, HOLD_OPEN], { head: '', held: true, mayAsk, timeout });
  };
  return attempt(false).catch((error: unknown) =>
    inTurn && says(error, /host key verification|permission denied/i)
      ? inTurn(() => attempt(true))
      : Promise.reject(error),
  );
}

/** `socket` is a short path in a private folder. */
export async function connect(target: Target, socket: string, options: SshOptions): Promise<Connection> {
  const master = await logIn(target, socket, options).catch((error: unknown) => Promise.reject(advised(error)));
  const shared = settings('ControlMaster=no', `ControlPath=${socket}`, 'BatchMode=yes');
  const holding: Session[] = [];
  let password: string | undefined;

  const send = (lines: readonly string[], call: Call, held: boolean): Promise<Session> => {
    const head = [...(password === undefined ? [] : [password]), ...lines].map((line) => `${line}\n`).join('');
    const args = [...target.args, ...shared, '--', target.destination, asRoot(password)];
    return startSession(args, { timeout: 2 * MINUTE, ...call, head, held });
  };

  /** A password is tried with nothing after it, or sudo would take the next lines for further attempts. */
  const findPassword = async (refusal: unknown): Promise<void> => {
    password = await options.password?.(target.destination, password);
    if (password === undefined) {
      throw refusal;
    }
    await send([], {}, false).catch((error: unknown) => {
      const wrong = new Failure('sudo did not take the password', { cause: error });
      return says(error, /incorrect password|try again/i) ? findPassword(wrong) : Promise.reject(error);
    });
  };

  const start = async (verb: Verb, call: Call, held: boolean): Promise<Session> => {
    const script = scriptOf(verb).replaceAll('\\', '\\\\').replaceAll('\n', '\\n');
    try {
      return await send([`${SCRIPT_MARK}${script}`, ...(call.lines ?? [])], call, held);
    } catch (error) {
      if (password !== undefined || call.body || !says(error, /password is required|authentication is required/i)) {
        throw advised(error);
      }
      await findPassword(advised(error));
      return start(verb, call, held);
    }
  };

  return {
    call: async (verb, call = {}) => (await start(verb, call, false)).answer,
    async hold(verb, call = {}) {
      const session = await start(verb, call, true);
      holding.push(session);
      return session;
    },
    async close() {
      await Promise.all(holding.map((session) => session.end()));
      await master.end();
    },
  };
}
