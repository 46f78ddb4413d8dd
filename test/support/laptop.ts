import type { CommandOptions, CommandResult } from '../../src/base/command.ts';
import type { TestNode } from './node.ts';

const HOME = '/tmp/laptop';

/** A user without root, on a host that is no node. */
export class Laptop {
  readonly #host: TestNode;

  constructor(host: TestNode) {
    this.#host = host;
  }

  /** Starts afresh, with this in ~/.kube/config. */
  async setUp(kubeconfig: string): Promise<void> {
    await this.#host.run(`rm -rf ${HOME}; install -d -o 65534 -g 65534 ${HOME}`);
    await this.run('mkdir .kube; cat > .kube/config', { input: kubeconfig });
  }

  attempt(script: string, options?: CommandOptions): Promise<CommandResult> {
    return this.#host.attempt(this.#asUser(script), options);
  }

  run(script: string, options?: CommandOptions): Promise<string> {
    return this.#host.run(this.#asUser(script), options);
  }

  async json<T>(script: string): Promise<T> {
    return JSON.parse((await this.attempt(`${script} --json`).then(withResult)).stdout) as T;
  }

  #asUser(script: string): string[] {
    const user = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
    return [...user, 'env', '--unset=KUBECONFIG', `--chdir=${HOME}`, `HOME=${HOME}`, 'bash', '-ec', script];
  }
}

function withResult(result: CommandResult): CommandResult {
  if (result.stdout === '') {
    throw new Error(`the command printed no result: ${result.stderr}`);
  }
  return result;
}
