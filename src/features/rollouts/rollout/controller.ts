import { isDeepStrictEqual } from 'node:util';
import { hasStatus } from '../../../base/clients/kubernetes.ts';
import { loop, runTasks } from '../../../base/tasks.ts';
import { compareText } from '../../../base/text.ts';
import { monotonic, SECOND } from '../../../base/time.ts';
import type { Config } from '../../../model/config/schema.ts';
import { collections, SERVER_POOL, WORKER_POOL } from '../../../model/resources.ts';
import { LOCK_NAME, writeLock } from '../../../runtime/disruption.ts';
import { recordEvent } from '../../../runtime/events.ts';
import type { Disruption } from '../config/disruption.ts';
import { pathOf } from '../resources/cluster-config.ts';
import {
  CONFIG_DEFINITIONS,
  createPool,
  type Installed,
  installDefinitions,
  stillStand,
} from '../resources/definitions.ts';
import type { PoolSpec } from '../resources/pool.ts';
import { isLost, isSilent } from './absence.ts';
import { Actions } from './actions.ts';
import { ASKING_INTERVAL, Attendance } from './attendance.ts';
import { type CheckedPool, checkPool, Enrolment } from './enrolment.ts';
import { RolloutLock } from './lock.ts';
import type { Machine } from './machines.ts';
import { Mirrors } from './mirrors.ts';
import { leadsIn } from './no-effect.ts';
import type { PoolPlan } from './planner.ts';
import { heldByOtherPools, settingsInDoubt } from './pool-order.ts';
import type { Rendering } from './pool-status.ts';
import { PoolSteps, type StepParts } from './pool-steps.ts';
import { configConditions, Renderings } from './renderings.ts';
import { Turns } from './turns.ts';
import { isUndoOutdated } from './undo.ts';

export interface ControllerOptions extends Pick<StepParts, 'api' | 'name' | 'members' | 'probeServer'> {
  /** Whether a member's daemon answers. It never fails. */
  readonly daemonAnswers: (name: string) => Promise<boolean>;
  readonly config: () => Config;
  /** Whether this node has had a config, which tells objects that were deleted from those of a new cluster. */
  readonly hasHadConfig: () => boolean;
  /** The pools as last seen. It outlives one run of the controller. */
  readonly lastSeen: Map<string, PoolSpec>;
}

const IDLE_INTERVAL = 20 * SECOND;
/** Configs that are applied together arrive one by one, and no node should get only the first of them. */
const QUIET_PERIOD = SECOND / 2;

async function recordRemade(options: ControllerOptions, what: string): Promise<void> {
  if (options.hasHadConfig()) {
    const message = `made ${what} again after a deletion; hosts keep their files`;
    await recordEvent({ component: 'updates', action: 'remade', message, requestedBy: 'holdfast' });
  }
}

/**
 * Runs roll-outs, on the one server that leads. All that it knows is in the API.
 * It returns when a definition is deleted, so that nothing which it saw before is mixed with what comes after.
 */
export async function runController(options: ControllerOptions, signal: AbortSignal): Promise<void> {
  const installed = await installDefinitions(options.api, signal);
  if (installed.made.length > 0) {
    await recordRemade(options, `the CRDs ${installed.made.join(', ')}`);
  }
  const outdated = new AbortController();
  const mirrors = new Mirrors(options.api);
  const attendance = new Attendance(options.daemonAnswers);
  const controller = new Controller(options, { mirrors, attendance, installed, outdated });
  const on = [...mirrors.all, options.members, attendance];
  await runTasks(AbortSignal.any([signal, outdated.signal]), [
    ...mirrors.all.map(({ run }) => run),
    loop({ name: 'roll-out', interval: IDLE_INTERVAL, on }, (passSignal) =>
      controller.pass(passSignal).catch((error: unknown) => {
        // Somebody else wrote first. The watch is about to bring their change.
        if (hasStatus(error, 409)) {
          return 100;
        }
        throw error;
      }),
    ),
  ]);
}

interface Run {
  readonly mirrors: Mirrors;
  readonly attendance: Attendance;
  readonly installed: Installed;
  readonly outdated: AbortController;
}

class Controller {
  readonly #run: Run;
  readonly #options: ControllerOptions;
  readonly #mirrors: Mirrors;
  readonly #parts: StepParts;
  readonly #renderings: Renderings;
  readonly #enrolment: Enrolment;
  readonly #lock: RolloutLock;
  #configs = { versions: '', changedAt: 0, judged: '', vouchedFor: '' };

  constructor(options: ControllerOptions, run: Run) {
    const { mirrors } = run;
    this.#run = run;
    this.#options = options;
    this.#mirrors = mirrors;
    this.#renderings = new Renderings(options.api, () => mirrors.rendered.items);
    const parts = { ...options, mirrors, actions: new Actions(options.api, mirrors), renderings: this.#renderings };
    this.#enrolment = new Enrolment(parts, CONFIG_DEFINITIONS.map((name) => run.installed.uids.get(name)).join(' '));
    this.#lock = new RolloutLock(
      options.name,
      async (seen, lock, signal) => {
        const written = await writeLock(options.api, seen, lock, signal);
        mirrors.expect('lock', written);
        return written;
      },
      monotonic,
    );
    const turns = new Turns((from, to) => this.#renderings.cost(from, to), monotonic);
    this.#parts = { ...parts, lock: this.#lock, turns };
  }

  async pass(signal: AbortSignal): Promise<number> {
    const { allConfigs: current, pools: stored } = this.#mirrors;
    const isCurrent = this.#mirrors.isCurrent();
    const versions = JSON.stringify(
      current.map(({ metadata: { uid, generation, labels } }) => [uid, generation, labels]),
    );
    const missing = [SERVER_POOL, WORKER_POOL].filter((name) => !stored.items.has(name));
    // Asked after the configs were read, so that one which went with its definition never passes for a deleted one.
    if (
      versions !== this.#configs.vouchedFor ||
      missing.length > 0 ||
      !this.#mirrors.all.every(({ synced }) => synced)
    ) {
      if (!(await stillStand(this.#options.api, this.#run.installed, signal))) {
        this.#run.outdated.abort();
        return SECOND;
      }
      this.#configs = { ...this.#configs, vouchedFor: versions };
    }
    if (!isCurrent) {
      return SECOND;
    }
    if (missing.length > 0) {
      await this.#makePools(missing, signal);
      return SECOND;
    }
    if (versions !== this.#configs.versions) {
      this.#configs = { ...this.#configs, versions, changedAt: monotonic() };
    }
    const quietIn = this.#configs.changedAt + QUIET_PERIOD - monotonic();
    if (quietIn > 0) {
      return quietIn;
    }
    // The servers come first, since the other pools may have to wait for them.
    const pools = [...stored.items.values()]
      .map(checkPool)
      .sort(
        (first, second) =>
          Number(second.name === SERVER_POOL) - Number(first.name === SERVER_POOL) ||
          compareText(first.name, second.name),
      );
    const outdated = pools.find(({ spec }) => isUndoOutdated(spec, current));
    if (outdated) {
      const { name, resourceVersion } = outdated.object.metadata;
      const patch = { metadata: { resourceVersion }, spec: { undo: null } };
      this.#mirrors.expect('pools', await this.#options.api.patch(`${collections.pools}/${name}`, patch, { signal }));
      return SECOND;
    }
    const enrolled = await this.#enrolment.enrolMembers(pools, signal);
    if (!enrolled) {
      return SECOND;
    }
    const machines = await Promise.all(enrolled.map((machine) => this.#run.attendance.take(machine)));
    this.#lock.see(this.#mirrors.lock.items.get(LOCK_NAME));
    // A claim runs out with no change in the API.
    const steps = new PoolSteps(this.#parts, this.#lock.whyNoOrder ? ASKING_INTERVAL : IDLE_INTERVAL);
    const serverCount = this.#options.members.servers.length;
    const atWork: string[] = [];
    const records = [...this.#mirrors.records.items.values()];
    const used = new Set(records.flatMap(({ spec, status }) => [spec.order?.config, status?.config]));
    const prepared = [];
    const cluster = { pools: pools.map(({ object }) => object), config: this.#options.config() };
    for (const pool of pools) {
      // A faulty one has lost its pause and its undo in the check.
      if (!pool.error) {
        this.#options.lastSeen.set(pool.name, pool.spec);
      }
      const members = machines.filter(
        ({ record }) =>
          (pools.some(({ name }) => name === record.spec.pool) ? record.spec.pool : WORKER_POOL) === pool.name,
      );
      const rendering = pool.error
        ? { error: pool.error }
        : await this.#renderings.prepare(pool, current, members, cluster, signal);
      prepared.push({ pool, members, rendering });
    }
    const cost = this.#renderings.cost.bind(this.#renderings);
    const doubts = prepared.flatMap(({ pool, members }) => settingsInDoubt(pool.object, members, cost));
    const { turns } = this.#parts;
    turns.see(prepared.map(({ pool, members }) => ({ pool: pool.name, members })));
    let servers: PoolPlan | undefined;
    for (const { pool, members, rendering } of prepared) {
      const own = await this.#enrolment.findObstacles(pool.object, rendering, members, signal);
      if (!own) {
        return SECOND;
      }
      const lacksRelease = (node: string): boolean => this.#lacksRelease(node, rendering);
      const whyNotItsTurn = (cost: Disruption): string | undefined => turns.whyNoOrder(pool.name, cost);
      const heldBy = (cost: Disruption): string | undefined =>
        heldByOtherPools(pool.name, cost, { serverCount, servers, machines, lacksRelease, doubts, whyNotItsTurn }) ??
        (cost.changes ? this.#lock.whyNoOrder : undefined);
      const plan = await steps.plan(pool, rendering, own, heldBy, signal);
      servers ??= plan;
      turns.note({ pool: pool.name, members }, plan.actions, rendering.target);
      doubts.push(...settingsInDoubt(pool.object, members, cost, { plan, target: rendering.target }));
      atWork.push(...(await steps.lockFor(plan, rendering, signal)));
      await steps.carryOut(pool, rendering, own, plan, signal);
      const { to, insteadOf } = pool.object.spec?.undo ?? {};
      for (const name of [
        rendering.rendered,
        rendering.target,
        to,
        insteadOf,
        ...(pool.object.status?.history ?? []),
      ]) {
        used.add(name);
      }
    }
    await this.#lock.settle(atWork, signal);
    const isInDoubt = (machine: Machine): boolean =>
      Boolean(machine.record.spec.order ?? (machine.node?.ready && machine.silentFor !== undefined)) &&
      !isLost(machine);
    const pause = machines.some(isInDoubt) ? Math.min(steps.pause, ASKING_INTERVAL) : steps.pause;
    // A node whose record is new has yet to say which one it runs.
    if (machines.every((machine) => machine.record.status || isSilent(machine))) {
      await this.#renderings.prune(used, signal);
    }
    await this.#judgeConfigs(pools, signal);
    return pause;
  }

  /** A deleted pool comes back as it was. Without its undo, pause or window, what they held back would roll. */
  async #makePools(names: readonly string[], signal: AbortSignal): Promise<void> {
    for (const name of names) {
      const spec = this.#options.lastSeen.get(name);
      if (await createPool(this.#options.api, name, spec ?? {}, signal)) {
        await recordRemade(this.#options, `the pool ${name}${spec ? '' : ', with default settings,'}`);
      }
    }
  }

  #lacksRelease(node: string, { target }: Rendering): boolean {
    const configs = [target, this.#mirrors.records.items.get(node)?.status?.config];
    const [wanted, present] = configs.map((config) => this.#renderings.find(config)?.versions.holdfast);
    return wanted !== undefined && wanted !== present;
  }

  async #judgeConfigs(pools: readonly CheckedPool[], signal: AbortSignal): Promise<void> {
    const selectors = pools.map(({ name, spec }) => [name, spec.machineConfigSelector]);
    const inForce = this.#options.config();
    const judged = JSON.stringify([this.#configs.versions, selectors, inForce.programs, inForce.registries]);
    if (judged === this.#configs.judged) {
      return;
    }
    const settings = leadsIn(this.#mirrors.allConfigs);
    for (const config of this.#mirrors.allConfigs) {
      const conditions = configConditions(config, pools, { config: inForce, settings });
      if (!isDeepStrictEqual(conditions, config.status?.conditions)) {
        await this.#options.api.patch(`${pathOf(config)}/status`, { status: { conditions } }, { signal });
      }
    }
    this.#configs = { ...this.#configs, judged };
  }
}
