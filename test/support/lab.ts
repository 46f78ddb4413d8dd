import { cp, mkdir, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type CommandOptions, tryCommand } from '../../src/base/command.ts';
import { messageOf } from '../../src/base/errors.ts';
import { MINUTE } from '../../src/base/time.ts';
import { driverFor } from '../../src/lab/driver.ts';
import { type Lab, labNamed, packageRoot, SHARED_IN_NODE } from '../../src/lab/layout.ts';
import { removeLab } from '../../src/lab/lifecycle.ts';
import { configText } from '../../src/lab/node-config.ts';
import { type Action, askHub, describeLab, type NodeState } from '../../src/lab/protocol.ts';
import type { Versions } from '../../src/model/config/components.ts';
import { paths } from '../../src/model/paths.ts';
import { withChosenVersions } from './chosen-versions.ts';
import { HOLDFAST } from './cli.ts';
import { buildRelease } from './earlier-release.ts';
import { TestNode } from './node.ts';
import { fetchLabPrograms } from './programs.ts';

/** As the options of `holdfast lab up`, except that every count is 0 unless given. */
export interface LabOptions {
  readonly servers?: number;
  readonly workers?: number;
  readonly blank?: number;
  /** Written to /etc/holdfast/config.yaml on every node. */
  readonly config?: object;
  /** Versions to fetch as well, such as the ones that a test upgrades to. */
  readonly alsoFetch?: readonly Partial<Versions>[];
  readonly networks?: number;
  readonly diskMiB?: number;
  readonly vm?: boolean;
  /** The commit of an earlier release, which then makes the lab and its cluster. */
  readonly release?: string;
}

export class TestLab {
  readonly files: Lab;
  /** The node on which `kubectl` runs. Point it at another before taking this one down. */
  kubectlNode: string = 'server1';

  constructor(name = `test-${process.pid}`) {
    this.files = labNamed(name);
  }

  async up(options: LabOptions): Promise<void> {
    const { servers = 0, workers = 0, blank = 0, networks = 1, diskMiB } = options;
    const config = withChosenVersions(options.config);
    const flags = { name: this.files.name, servers, workers, blank, networks, disk: diskMiB, config: config && '-' };
    const args = Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : [`--${flag}=${value}`]));
    for (const versions of options.alsoFetch ?? []) {
      await fetchLabPrograms(versions);
    }
    this.kubectlNode = servers > 0 ? 'server1' : 'blank1';
    const input = configText({ ...config });
    const program = options.release ? await buildRelease(options.release) : HOLDFAST;
    const { code, stderr } = await tryCommand(
      [process.execPath, program, 'lab', 'up', ...args, ...(options.vm ? ['--vm'] : [])],
      {
        input,
        timeout: 5 * MINUTE * driverFor(options).slowness,
      },
    );
    if (code !== 0) {
      throw new Error(`lab up failed:\n${stderr}`);
    }
  }

  down(): Promise<void> {
    return removeLab(this.files);
  }

  async nodes(): Promise<readonly NodeState[]> {
    return (await describeLab(this.files)).nodes;
  }

  async hubPid(): Promise<number> {
    return (await describeLab(this.files)).hubPid;
  }

  node(name: string): TestNode {
    return new TestNode(this.files, name);
  }

  /** A string is split at spaces. Gives the trimmed standard output. */
  kubectl(args: string | readonly string[], options?: CommandOptions): Promise<string> {
    return this.node(this.kubectlNode).run(
      ['kubectl', ...(typeof args === 'string' ? args.split(' ') : args)],
      options,
    );
  }

  /** `kubectl get ... -o json`, parsed. */
  async get<T>(what: string): Promise<T> {
    return JSON.parse(await this.kubectl(`get ${what} --output=json --request-timeout=10s`)) as T;
  }

  async apply(...items: object[]): Promise<void> {
    await this.kubectl('apply --filename=-', { input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
  }

  /** Copies a file or folder of the host's to where all nodes can read it, and gives its path there. */
  async share(path: string): Promise<string> {
    await cp(path, join(this.files.shared, 'files', basename(path)), { recursive: true, dereference: true });
    return join(SHARED_IN_NODE, 'files', basename(path));
  }

  poweroff(...nodes: string[]): Promise<void> {
    return this.#act({ verb: 'poweroff' }, nodes);
  }

  poweron(...nodes: string[]): Promise<void> {
    return this.#act({ verb: 'poweron' }, nodes);
  }

  cut(...nodes: string[]): Promise<void> {
    return this.#act({ verb: 'cut', together: false }, nodes);
  }

  /** These nodes reach each other and nobody else. */
  partition(...nodes: string[]): Promise<void> {
    return this.#act({ verb: 'cut', together: true }, nodes);
  }

  lose(percent: number, ...nodes: string[]): Promise<void> {
    return this.#act({ verb: 'lose', percent }, nodes);
  }

  unaddress(...nodes: string[]): Promise<void> {
    return this.#act({ verb: 'unaddress' }, nodes);
  }

  mend(...nodes: string[]): Promise<void> {
    return this.#act({ verb: 'mend' }, nodes);
  }

  readdress(...nodes: string[]): Promise<void> {
    return this.#act({ verb: 'readdress' }, nodes);
  }

  /** Saves each running node's whole journal under .cache/journals/LABEL, and gives a summary to print. */
  async saveJournals(label: string): Promise<string> {
    const folder = join(packageRoot(), '.cache/journals', label.replace(/\W+/g, '-').slice(0, 80));
    await mkdir(folder, { recursive: true });
    const summaries = [`Whole journals are in ${folder}`];
    for (const { name } of await this.nodes()) {
      const output = (script: string): Promise<string> => this.node(name).run(script).catch(messageOf);
      await writeFile(join(folder, `${name}.log`), await output('journalctl --output=short-precise --no-hostname'));
      await writeFile(join(folder, `${name}.events`), await output(`cat ${paths.events}/*.jsonl`));
      const units = "systemctl list-units --all --no-legend 'holdfast*'";
      summaries.push(`--- ${name}`, await output(`${units}; journalctl --unit=holdfast --lines=25 --no-hostname`));
    }
    return summaries.join('\n');
  }

  async #act(action: Action, nodes: readonly string[]): Promise<void> {
    await askHub(this.files, action, nodes);
  }
}

/** Runs work in a lab of its own, outside the test runner. */
export async function withLab<T>(options: LabOptions, work: (lab: TestLab) => Promise<T>): Promise<T> {
  const lab = new TestLab();
  try {
    await lab.up(options);
    return await work(lab);
  } catch (error) {
    console.error(await lab.saveJournals('last-failure').catch(messageOf));
    throw error;
  } finally {
    await lab.down();
  }
}
