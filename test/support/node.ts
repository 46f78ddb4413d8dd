import type { CommandOptions, CommandResult } from '../../src/base/command.ts';
import { MINUTE } from '../../src/base/time.ts';
import { rebootNode, runInNode, tryInNode } from '../../src/lab/enter.ts';
import type { Lab } from '../../src/lab/layout.ts';
import { configText } from '../../src/lab/node-config.ts';
import { describeLab, findNode, type NodeState } from '../../src/lab/protocol.ts';
import { paths } from '../../src/model/paths.ts';
import { withChosenVersions } from './chosen-versions.ts';

/** A string is a bash script that stops at its first failure. An array is run as it is. */
export type Script = string | readonly string[];

function argvOf(script: Script): readonly string[] {
  return typeof script === 'string' ? ['bash', '-ec', script] : script;
}

export class TestNode {
  readonly name: string;
  readonly #lab: Lab;

  constructor(lab: Lab, name: string) {
    this.#lab = lab;
    this.name = name;
  }

  /** Gives the trimmed standard output, and throws with the command's last words if it fails. */
  async run(script: Script, options: CommandOptions = {}): Promise<string> {
    return (await runInNode(this.#lab, this.name, argvOf(script), { timeout: 2 * MINUTE, ...options })).trim();
  }

  /** Gives the exit code and both outputs, whatever they are. */
  attempt(script: Script, options: CommandOptions = {}): Promise<CommandResult> {
    return tryInNode(this.#lab, this.name, argvOf(script), { timeout: 2 * MINUTE, ...options });
  }

  async json<T>(script: Script, options?: CommandOptions): Promise<T> {
    return JSON.parse(await this.run(script, options)) as T;
  }

  async write(path: string, content: string | Uint8Array, mode = '644'): Promise<void> {
    const script = 'mkdir -p "$(dirname "$1")"; cat > "$1"; chmod "$2" "$1"';
    await this.run(['sh', '-ec', script, 'write', path, mode], { input: content });
  }

  /** Replaces /etc/holdfast/config.yaml. The lab's own settings are in a drop-in, and stay. */
  configure(config: Readonly<Record<string, unknown>>): Promise<void> {
    return this.write(paths.config, configText({ ...withChosenVersions(config) }), '600');
  }

  async state(): Promise<NodeState> {
    return findNode((await describeLab(this.#lab)).nodes, this.name);
  }

  async address(): Promise<string> {
    return (await this.state()).address;
  }

  /** An orderly reboot. Returns when systemd is up again. */
  reboot(): Promise<void> {
    return rebootNode(this.#lab, this.name);
  }
}
