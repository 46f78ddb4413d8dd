import { Failure, messageOf } from '../../../base/errors.ts';
import { formatDuration, MINUTE, monotonic, SECOND, sleep } from '../../../base/time.ts';
import type { Operation } from '../../../runtime/journal.ts';
import { OPTIONAL_UNITS } from '../config/disruption.ts';
import type { Order, Outcome, WorkingPhase } from '../resources/node-record.ts';
import { fetchPrograms } from './fetch.ts';
import { armTrial, bootedTrial, keepArguments } from './grub.ts';
import { type Host, NETWORK_CHECK, type Purpose, RebootRefused } from './host.ts';
import { checksToKeep, makePlan, needsGuard } from './plan.ts';
import { type WithRoom, waitingForRoom } from './room.ts';
import { setEditsAside } from './set-aside.ts';
import { type Act, activatingActs, doAll, tryAll, writingActs } from './settle.ts';
import { type Intent, type Plan, readUpdateState } from './state.ts';

/** The update's line to the cluster. An update that has begun to write ends without it. */
export interface Cluster {
  /** Never fails, and never waits long. */
  report(order: Order, phase: WorkingPhase, message: string): Promise<void>;
  /** Whether the order has been taken back. */
  isWithdrawn(order: Order): boolean;
  /** Resolves true once the node is drained, and false if the order is withdrawn first. */
  drain(order: Order, signal: AbortSignal): Promise<boolean>;
  /** After an interruption. Gives up if the cluster stays silent, since the node was drained once already. */
  drainAgain(order: Order, signal: AbortSignal): Promise<void>;
}

/** A config that crashes the host or the daemon must not be tried for ever. An ordinary reboot counts one. */
const MOST_RESUMPTIONS = 5;
const CHECK_INTERVAL = 250;
const BLOCKER_INTERVAL = 2 * SECOND;
/** Refusals with no cause that can be seen. Each takes half a minute. */
const MOST_REFUSALS = 20;
/** The old config needs no long trial. */
const HEALTHY_AFTER_ROLL_BACK = 2;

interface Ending {
  readonly outcome: Outcome;
  readonly message: string;
}

/** Goes through the steps of one update, and back if it fails. Each can be cut short and taken up again. */
export class Update {
  readonly #operation: Operation<Intent>;
  readonly #host: Host;
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;

  constructor(operation: Operation<Intent>, host: Host, cluster: Cluster, signal: AbortSignal) {
    this.#operation = operation;
    this.#host = host;
    this.#cluster = cluster;
    this.#signal = signal;
  }

  get #intent(): Intent {
    return this.#operation.intent;
  }

  async run(resumed: boolean): Promise<Ending> {
    const { target } = this.#intent;
    let plan = this.#intent.plan;
    try {
      plan ??= await this.#prepare();
    } catch (error) {
      this.#signal.throwIfAborted();
      return { outcome: 'Refused', message: `refused ${target.name} and changed nothing: ${messageOf(error)}` };
    }
    if (!plan) {
      return { outcome: 'Withdrawn', message: `the order for ${target.name} was withdrawn, and nothing was changed` };
    }
    await this.#operation.amend({ ...this.#intent, plan, resumptions: this.#intent.resumptions + Number(resumed) });
    if (!this.#intent.failure) {
      try {
        await this.#goForward(plan, resumed);
        return { outcome: 'Done', message: `runs ${target.name}` };
      } catch (error) {
        this.#signal.throwIfAborted();
        // Now, while the fault is still there to be seen.
        const diagnosis = await this.#host.diagnose(this.#signal).catch(() => []);
        await this.#operation.amend({ ...this.#intent, failure: { reason: messageOf(error), diagnosis } });
      }
    }
    return this.#goBack(plan);
  }

  /** All that comes before the first write. Undefined if the order was withdrawn. */
  async #prepare(): Promise<Plan | undefined> {
    const { order, local, disruption, versions } = this.#intent;
    const state = await readUpdateState(this.#host.stores);
    // A config that this host cannot take is refused before any pod is evicted for it.
    let plan = await makePlan(this.#host, state, this.#intent);
    const isWithdrawn = (): boolean => !local && this.#cluster.isWithdrawn(order);
    const tell = (message: string): void => void this.#report('Preparing', message);
    const watcher = { signal: this.#signal, tell, isWithdrawn };
    if (Object.keys(versions).length > 0 && !(await fetchPrograms(this.#host.programs, this.#intent, watcher))) {
      return undefined;
    }
    if (disruption.drain && !local) {
      // The order can be withdrawn in this phase, and no pod is evicted until the node asks.
      if (disruption.reboot) {
        await this.#awaitBlockers('Draining', isWithdrawn);
      }
      if (isWithdrawn() || !(await this.#cluster.drain(order, this.#signal))) {
        return undefined;
      }
      // The drain may have taken hours.
      plan = await makePlan(this.#host, state, this.#intent);
    }
    await this.#waitingForRoom('Preparing')(async () => {
      for (const message of await setEditsAside(this.#host.disk, state.applied.host, plan.before.files)) {
        await this.#host.record('set-aside', message, order);
      }
    });
    const health = disruption.changes && !plan.isIdle ? await this.#host.health(plan.units, this.#signal) : {};
    return { ...plan, healthy: checksToKeep(health, this.#intent) };
  }

  async #goForward(plan: Plan, resumed: boolean): Promise<void> {
    const [operation, host] = [this.#operation, this.#host];
    const { order, local, target, disruption, resumptions } = this.#intent;
    const { before, after } = plan;
    const purpose = this.#purpose(order.reboot ? order.cause : `the node goes to ${target.name}`);
    const withRoom = this.#waitingForRoom('Applying');
    if (resumptions > MOST_RESUMPTIONS) {
      throw new Failure(`the host or its daemon went down ${resumptions} times during the update`);
    }
    await this.#step('write', withRoom, async () => {
      await this.#report('Applying', disruption.settings?.alone ? 'trying the new settings' : 'writing files');
      if (needsGuard(plan)) {
        await host.system.setGuard(true);
      }
      await doAll(writingActs(host, after));
    });
    await this.#step('activate', withRoom, () => doAll(activatingActs(host, this.#intent, after, purpose)));
    // Only a boot that came after the last write counts, which is why the step begins after them.
    if (disruption.reboot && !operation.rebootedSince('reboot')) {
      if (resumed && !local) {
        await this.#cluster.drainAgain(order, this.#signal);
      }
      if (after.kernelArguments) {
        const change = { from: before.kernelArguments ?? [], to: after.kernelArguments };
        await withRoom(() => armTrial(host, change, order.id));
      }
      await this.#reboot('reboot', withRoom, purpose);
    }
    const { kernelArguments } = after;
    if (kernelArguments && !operation.isDone('keep-kernel-arguments') && !(await bootedTrial(host.disk, order.id))) {
      throw new Failure('the boot with the new kernel arguments did not last, and GRUB fell back to the old ones');
    }
    await this.#step('verify', withRoom, async () => {
      const troubles = await this.#awaitHealth(plan, 'Verifying');
      if (troubles.size > 0) {
        const patience = formatDuration(order.healthTimeoutSeconds * SECOND);
        throw new Failure(`the node was less healthy than before for ${patience}: ${describe(troubles)}`);
      }
    });
    if (kernelArguments) {
      await this.#step('keep-kernel-arguments', withRoom, () => keepArguments(host, kernelArguments));
    }
  }

  async #goBack(plan: Plan): Promise<Ending> {
    const [operation, host] = [this.#operation, this.#host];
    const { order, target, disruption, failure, resumptions } = this.#intent;
    const { before } = plan;
    const purpose = { ...this.#purpose(`${target.name} is rolled back`), requestedBy: 'holdfast' };
    await this.#report('RollingBack', failure?.reason ?? '');
    if (!operation.hasBegun('restore')) {
      await host.record('rolling-back', `rolling back ${target.name}: ${failure?.reason}`, order, failure?.diagnosis);
    }
    const { kernelArguments } = before;
    const restoring = [
      ...writingActs(host, before),
      ...(kernelArguments ? [() => keepArguments(host, kernelArguments)] : []),
    ];
    const withRoom = this.#waitingForRoom('RollingBack');
    await this.#step('restore', withRoom, async () => {
      const acts = [...restoring, ...activatingActs(host, this.#intent, before, purpose)];
      const patient = acts.map((act) => () => withRoom(act));
      const restoreErrors = (await tryAll(patient, this.#signal)).map(messageOf);
      // Stored before the step is done, since it does not run again after that.
      if (restoreErrors.length > 0 || this.#intent.restoreErrors) {
        await withRoom(() => operation.amend({ ...this.#intent, restoreErrors }));
      }
    });
    const errors: unknown[] = [...(this.#intent.restoreErrors ?? [])];
    const rebootOnce = async (): Promise<void> => {
      if (errors.length === 0 && !operation.rebootedSince('reboot-back') && resumptions <= 2 * MOST_RESUMPTIONS) {
        await this.#reboot('reboot-back', withRoom, purpose).catch((error: unknown) => errors.push(error));
        this.#signal.throwIfAborted();
      }
    };
    // A host that never booted with the new files has nothing of them to shake off.
    if (disruption.reboot && host.bootId !== plan.bootId) {
      await rebootOnce();
    }
    const troubles = await this.#awaitHealth(plan, 'RollingBack');
    // What a restarted unit did to the network may outlast its files. Cut off, the node's pods serve nobody anyway.
    if (troubles.has(NETWORK_CHECK) && disruption.restart.some((unit) => !OPTIONAL_UNITS.has(unit))) {
      await rebootOnce();
    }
    const left = [...errors.map(messageOf), describe(troubles)].filter(Boolean).join('; ');
    const message = `rolled back ${target.name}, because ${failure?.reason}`;
    return left
      ? { outcome: 'Failed', message: `${message}. Still wrong: ${left}` }
      : { outcome: 'RolledBack', message };
  }

  /** An act that has succeeded is not repeated while the journal waits for room to say so. */
  async #step(name: string, withRoom: WithRoom, act: Act): Promise<void> {
    let acted = false;
    const once = async (): Promise<void> => {
      if (!acted) {
        await act();
        acted = true;
      }
    };
    await withRoom(() => this.#operation.step(name, once));
  }

  #waitingForRoom(phase: WorkingPhase): WithRoom {
    return waitingForRoom(this.#patience(phase), this.#signal, (message) => void this.#report(phase, message));
  }

  /** A short time-out is for giving up on a config. It is no reason to call a node broken that is still booting. */
  #patience(phase: WorkingPhase): number {
    return Math.max(this.#intent.order.healthTimeoutSeconds * SECOND, phase === 'RollingBack' ? MINUTE : 0);
  }

  /** The step is never marked done. A new boot ID is the only proof of a reboot. */
  async #reboot(step: string, withRoom: WithRoom, purpose: Purpose): Promise<void> {
    const phase = this.#intent.failure ? 'RollingBack' : 'Rebooting';
    await this.#step(step, withRoom, async () => {
      for (let refusals = 1; ; refusals++) {
        await this.#awaitBlockers(phase);
        await this.#host.record('rebooting', `rebooting, because ${purpose.because}`, this.#intent.order);
        await this.#report(phase, 'rebooting');
        await this.#host.system.reboot(purpose).catch(async (error: unknown) => {
          if (!(error instanceof RebootRefused) || refusals >= MOST_REFUSALS) {
            throw error;
          }
          await this.#host.record('reboot-refused', `${error.message}; trying again`, this.#intent.order);
        });
      }
    });
  }

  /** Waits for the package manager and for inhibitors, for as long as they take. */
  async #awaitBlockers(phase: WorkingPhase, giveUp: () => boolean = () => false): Promise<void> {
    const { system } = this.#host;
    for (let blocker = await system.whyNoReboot(); blocker && !giveUp(); blocker = await system.whyNoReboot()) {
      await this.#report(phase, blocker);
      await sleep(BLOCKER_INTERVAL, this.#signal);
    }
  }

  /** Waits until all that passed before passes again, and keeps passing. Returns what does not. */
  async #awaitHealth({ healthy, units, after }: Plan, phase: WorkingPhase): Promise<Map<string, string>> {
    const most = phase === 'RollingBack' ? HEALTHY_AFTER_ROLL_BACK : Number.POSITIVE_INFINITY;
    const minHealthySeconds = Math.min(this.#intent.order.minHealthySeconds, most);
    const patience = this.#patience(phase);
    const started = monotonic();
    let healthySince: number | undefined;
    while (healthy.length > 0) {
      // Settings that fail late are undone by their trial, after which the node would look well.
      if (after.sources && phase === 'Verifying') {
        await this.#host.settings.confirm(this.#signal);
      }
      const asked = monotonic();
      const health = await this.#host.health(units, this.#signal);
      const failing = healthy.filter((check) => health[check] !== '');
      const troubles = new Map(failing.map((check) => [check, health[check] ?? 'has not started']));
      healthySince = troubles.size === 0 ? (healthySince ?? asked) : undefined;
      const left = (healthySince ?? Number.POSITIVE_INFINITY) + minHealthySeconds * SECOND - monotonic();
      if (left <= 0 || (troubles.size > 0 && monotonic() - started >= patience)) {
        return troubles;
      }
      await this.#report(phase, describe(troubles) || 'healthy, and making sure that it stays so');
      // Quick at first, since most nodes are back within moments.
      await sleep(Math.min(left, monotonic() - started < 5 * SECOND ? CHECK_INTERVAL : SECOND), this.#signal);
    }
    return new Map();
  }

  #purpose(because: string): Purpose {
    return { because, requestedBy: this.#intent.order.requestedBy, signal: this.#signal };
  }

  #report(phase: WorkingPhase, message: string): Promise<void> {
    return this.#cluster.report(this.#intent.order, phase, message);
  }
}

function describe(troubles: ReadonlyMap<string, string>): string {
  return [...troubles].map(([check, trouble]) => `${check}: ${trouble}`).join('; ');
}
