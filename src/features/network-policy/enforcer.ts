import { CommandMissing } from '../../base/command.ts';
import { Failure, messageOf, succeeds } from '../../base/errors.ts';
import { loop, type Task, Trigger, Watched } from '../../base/tasks.ts';
import { HOUR, SECOND, withDeadline } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { until } from '../../runtime/when.ts';
import type { Follower } from './follower.ts';
import { NFT_FIX, removeTables } from './tables.ts';

const PROBLEM = 'network-policy-not-enforced';

/** A node's half: it has rules while the cluster has a policy, and none otherwise. */
export class Enforcer {
  /** Whether the last pass left the rules in place. */
  readonly isWorking: Watched<boolean> = new Watched(false);
  readonly hasWritten: Watched<boolean> = new Watched(false);
  readonly #context: NodeContext;
  readonly #follower: Follower;
  readonly #doubted = new Trigger();
  readonly #passes = new Watched(0);
  #failures = 0;

  constructor(context: NodeContext, follower: Follower) {
    this.#context = context;
    this.#follower = follower;
  }

  get isWanted(): boolean {
    return Boolean(this.#follower.view.value?.policies);
  }

  get task(): Task {
    const { view, hasHeard } = this.#follower;
    return loop({ name: 'network policy', interval: HOUR, on: [view, hasHeard] }, async (signal) => {
      if (this.isWanted) {
        await this.#enforceWhileWanted(signal);
      } else if (hasHeard.value) {
        // Only on a server's word, since the kernel's rules may be newer than the stored view.
        await removeTables();
        await until([view], () => this.isWanted, signal);
      }
    });
  }

  /** Has the kernel looked at afresh. The pass that is under way may have looked already, so it waits for two. */
  async verify(): Promise<void> {
    const lookTwice = async (signal: AbortSignal): Promise<void> => {
      for (let count = 0; count < 2; count++) {
        const before = this.#passes.value;
        this.#doubted.fire();
        await until([this.#passes], () => this.#passes.value > before, signal);
      }
    };
    await succeeds(withDeadline({ what: 'a look at the rules', timeout: 1.5 * SECOND }, lookTwice));
  }

  async #enforceWhileWanted(signal: AbortSignal): Promise<void> {
    const { view } = this.#follower;
    const { enforce } = await import('./enforcing.ts');
    const spell = new AbortController();
    const end = (): void => spell.abort();
    until([view], () => !this.isWanted, signal).then(end, end);
    await enforce(
      this.#context,
      {
        view,
        doubted: this.#doubted,
        onWritten: () => this.hasWritten.set(true),
        onResult: (error) => this.#note(error),
      },
      spell.signal,
    );
    this.isWorking.set(false);
    this.#context.problems.set(PROBLEM, undefined);
  }

  #note(error: unknown): void {
    this.#failures = error === undefined ? 0 : this.#failures + 1;
    const message = `network policies are not enforced on this node: ${messageOf(error)}`;
    const otherwise = 'Holdfast keeps trying. The kernel needs nf_tables for the families inet and bridge, and nft_ct.';
    const fix = error instanceof CommandMissing ? NFT_FIX : (error instanceof Failure && error.fix) || otherwise;
    // One pass fails when the tables were flushed under it, and the next writes them anew.
    this.#context.problems.set(PROBLEM, this.#failures > 1 ? { severity: 'fault', message, fix } : undefined);
    this.isWorking.set(error === undefined);
    this.#passes.set(this.#passes.value + 1);
  }
}
