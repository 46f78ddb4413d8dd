// One run of ssh, whose answer is what it prints between two marks.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { Failure } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';
import { MINUTE, withDeadline } from '../../base/time.ts';
import { BEGIN, END } from './script.ts';

export interface SessionOptions {
  readonly head: string;
  readonly body?: Readable | undefined;
  /** Keeps its input open until `end`. It also closes when this process dies, so the other side can clear up. */
  readonly held?: boolean;
  /** Lets ssh ask its own questions. Otherwise neither it nor the ssh to a jump host has a terminal. */
  readonly mayAsk?: boolean;
  readonly timeout: number;
  /** Gets each line of progress. */
  readonly onLine?: ((line: string) => void) | undefined;
}

export interface Session {
  readonly answer: string;
  /** Gives whether the other side ended well. */
  end(): Promise<boolean>;
}

/** Nothing of holdfast's ran: ssh, the login shell or sudo said no. */
export class NotLetIn extends Failure {}

const ANSWER_LIMIT = 64 * MiB;
const LINES_KEPT = 60;
const SSH_FAILED = 255;

function failureOf(code: number | null, begun: boolean, said: readonly string[]): Failure {
  if (!begun) {
    return new NotLetIn(said.slice(-6).join('\n') || `ssh ended with exit code ${code}, and ran nothing`);
  }
  const error = said.findIndex((line) => line.startsWith('error: '));
  if (error < 0 && (code === SSH_FAILED || code === null)) {
    return new Failure('the connection was lost');
  }
  const words = said.slice(error < 0 ? -6 : error).join('\n');
  return new Failure(words.replace(/^error: /, '') || `a command ended with exit code ${code}`);
}

export async function startSession(args: readonly string[], options: SessionOptions): Promise<Session> {
  const { head, body, held = false, mayAsk = false, timeout, onLine } = options;
  const child = spawn('ssh', args, { detached: !mayAsk });
  // The exit code tells why it did not read on.
  child.stdin.on('error', () => {});
  child.stdin.write(head);
  if (body) {
    body.pipe(child.stdin);
  } else if (!held) {
    child.stdin.end();
  }

  let said: string[] = [];
  let begun = false;
  let failing = false;
  createInterface({ input: child.stderr }).on('line', (line) => {
    failing ||= begun && line.startsWith('error: ');
    if (line === BEGIN) {
      [begun, said] = [true, []];
    } else if (line.trim() !== '') {
      said = [...(failing ? said.slice(0, LINES_KEPT) : said.slice(-LINES_KEPT)), line];
      if (begun && !failing) {
        onLine?.(line);
      }
    }
  });

  const closed = new Promise<number | null>((resolve) => child.on('close', resolve));
  const answered = new Promise<string>((resolve, reject) => {
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      output += chunk;
      const [from, to] = [output.indexOf(`${BEGIN}\n`), output.indexOf(`${END}\n`)];
      if (from >= 0 && to > from) {
        resolve(output.slice(from + BEGIN.length, to).trim());
      } else if (output.length > ANSWER_LIMIT) {
        reject(new Failure(`it printed more than the limit of ${ANSWER_LIMIT / MiB} MiB`));
      }
    });
    child.on('error', reject);
    body?.on('error', reject);
    child.on('close', (code) => reject(failureOf(code, begun, said)));
  });

  const within = <T>(limit: number, work: Promise<T>): Promise<T> =>
    withDeadline({ what: 'the work on this host', timeout: limit }, () => work).catch((error: unknown) => {
      child.kill();
      body?.destroy();
      throw error;
    });
  return {
    answer: await within(timeout, answered),
    async end() {
      child.stdin.end();
      return (await within(MINUTE, closed).catch(() => null)) === 0;
    },
  };
}
