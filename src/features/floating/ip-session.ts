import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { searchPath } from '../../base/command.ts';
import { Failure } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';

const PATIENCE = 3 * SECOND;

/** One "ip" that takes commands for as long as it is open, since starting one twice a second would cost far more. */
export class IpSession {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #lines: AsyncIterator<string>;
  /** What it has written to its standard error. */
  complaints = '';

  constructor() {
    this.#child = spawn('ip', ['-json', '-force', '-batch', '-'], { env: { PATH: searchPath(), LC_ALL: 'C' } });
    const complain = (text: unknown): void => {
      this.complaints = `${this.complaints} ${String(text)}`.replace(/\s+/g, ' ').slice(0, 300);
    };
    this.#child.on('error', complain);
    this.#child.stdin.on('error', complain);
    this.#child.stderr.on('data', complain);
    this.#lines = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
  }

  /** Does not wait. Some failures end the program, which the next `run` tells. */
  send(commands: readonly string[]): void {
    this.#child.stdin.write(commands.map((command) => `${command}\n`).join(''));
  }

  /** Gives the result of each "show" among the commands. */
  async run(commands: readonly string[]): Promise<unknown[]> {
    this.send(commands);
    // After a pause of this process, what has arrived meanwhile is still read.
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), PATIENCE);
    try {
      const results: unknown[] = [];
      for (const command of commands.filter((each) => each.includes(' show '))) {
        const { done, value } = await this.#lines.next();
        if (done) {
          throw new Failure(`"ip ${command}" gave no answer:${this.complaints || ' it was too slow'}`);
        }
        results.push(JSON.parse(value));
      }
      return results;
    } finally {
      clearTimeout(timer);
    }
  }

  /** It ends once it has done what it was sent. */
  close(): void {
    this.#child.stdin.end();
  }
}
