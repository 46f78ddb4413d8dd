import { expect } from 'vitest';
import type { Node } from '../../../src/base/clients/kubernetes-types.ts';
import type { CommandResult } from '../../../src/base/command.ts';
import { MINUTE } from '../../../src/base/time.ts';
import type { PoolReport, RolloutReport } from '../../../src/features/rollouts/rollout/report.ts';
import { eventually } from '../eventually.ts';
import type { TestLab } from '../lab.ts';

/** An operator at the lab's `kubectlNode`. */
export class Operator {
  readonly #lab: TestLab;

  constructor(lab: TestLab) {
    this.#lab = lab;
  }

  holdfast(args: string, input?: string): Promise<CommandResult> {
    return this.#lab
      .node(this.#lab.kubectlNode)
      .attempt(['holdfast', ...args.split(' ')], { input, timeout: 4 * MINUTE });
  }

  attemptApply(items: readonly object[], flags = ''): Promise<CommandResult> {
    return this.holdfast(`apply -f - ${flags}`.trim(), JSON.stringify({ kind: 'List', items }));
  }

  async apply(items: readonly object[], flags = ''): Promise<string> {
    const { code, stdout, stderr } = await this.attemptApply(items, flags);
    expect(code, stderr).toBe(0);
    return stdout + stderr;
  }

  async pool(name: string): Promise<PoolReport | undefined> {
    const { stdout, stderr } = await this.holdfast(`rollout status ${name} --json`);
    expect(stdout, stderr).not.toBe('');
    return (JSON.parse(stdout) as RolloutReport).pools[0];
  }

  async waitsFor(poolName: string, node: string, reason: string): Promise<void> {
    const check = async (): Promise<void> =>
      expect((await this.pool(poolName))?.nodes.find(({ name }) => name === node)?.waitingFor).toContain(reason);
    await eventually(check, { interval: 1000 });
  }

  async settle(timeout = '60s'): Promise<void> {
    const { code, stderr } = await this.holdfast(`rollout status --watch --timeout ${timeout}`);
    expect(code, stderr).toBe(0);
  }

  async cordoned(): Promise<string[]> {
    const { items } = await this.#lab.get<{ items: Node[] }>('nodes');
    return items.filter(({ spec }) => spec?.unschedulable).map(({ metadata }) => metadata.name);
  }

  /** How often each node has booted. */
  boots(...nodes: string[]): Promise<number[]> {
    return Promise.all(nodes.map(async (name) => (await this.#lab.node(name).state()).boots));
  }
}
