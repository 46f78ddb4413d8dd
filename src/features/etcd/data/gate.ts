import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../base/errors.ts';
import { log } from '../../../base/log.ts';
import { loop, runTasks, serializer, type Task, Trigger, Watched } from '../../../base/tasks.ts';
import { SECOND, sleep } from '../../../base/time.ts';
import { dataPlacesOf } from '../../../model/places.ts';
import { type Program, unitOf } from '../../../model/program.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import type { NodeState } from '../../../runtime/state.ts';
import { stopUnits } from '../../../runtime/units.ts';
import { until, whileTrue } from '../../../runtime/when.ts';
import { note } from '../../health/notes.ts';
import { retryMounts } from '../../health/units.ts';
import { statOf } from '../../health/vitals.ts';
import { describeFlaw } from './advice.ts';
import {
  databaseOf,
  type EtcdPlaces,
  type Flaw,
  findFlaw,
  hasAnyDatabaseOpen,
  hasOpen,
  outlineOf,
  startCheck,
  statIfExists,
} from './inspect.ts';
import { type MemberRecord, memberRecordFile, mustHaveData } from './record.ts';
import type { Sample } from './sample.ts';

const PROBLEM = 'etcd-data';

interface Examined {
  readonly flaw: Flaw | undefined;
  /** etcd runs on the very database that is in the folder. */
  readonly inUse: boolean;
  /** etcd has just been started, and has no database open yet. So none is lost with it. */
  readonly isOpening?: boolean;
}

/** Decides whether etcd may start on what is in its folder, and fires when that changes. */
export class DataGate extends Trigger {
  readonly #context: NodeContext;
  readonly #inOrder = serializer();
  readonly #pid = new Watched<number | undefined>(undefined);
  readonly #flaw = new Watched<Flaw | undefined>(undefined);
  #record: MemberRecord | undefined;
  /** The places that `#flaw` is about. */
  #places: EtcdPlaces | undefined;
  /** The process and the database that were last found to belong together, which spares the dearer checks. */
  #approved: string | undefined;
  /** The same for the outline of all the files, which spares every check. */
  #unchanged: string | undefined;
  #hold: string | undefined;

  constructor(context: NodeContext, record: MemberRecord | undefined) {
    super();
    this.#context = context;
    this.#record = record;
    context.states.subscribe(() => this.#pid.set(context.states.value.find(({ name }) => name === 'etcd')?.pid));
  }

  get record(): MemberRecord | undefined {
    return this.#record;
  }

  /** etcd's program, held back and checked as its data calls for. Neither restarts an etcd that runs. */
  guard(program: Program): Program {
    if (!mustHaveData(this.#state, this.#record)) {
      return { ...program, waitingFor: program.waitingFor ?? this.#hold };
    }
    const places = this.#wantedPlaces;
    const flaw = this.#flaw.value;
    const lack = isDeepStrictEqual(places, this.#places) ? flaw && `its data: ${flaw.detail}` : 'a look at its data';
    return {
      ...program,
      waitingFor: this.#hold ?? lack ?? program.waitingFor,
      startCheck: startCheck(places, this.#record, flaw),
    };
  }

  readonly run: Task = (signal) => {
    const { node, config, status } = this.#context;
    const looking = loop({ name: "etcd's data", interval: 10 * SECOND, on: [node, config, this.#pid] }, async () => {
      await this.look();
      return this.#flaw.value ? 2 * SECOND : undefined;
    });
    // A held etcd is never started, and so nothing else asks for its disk.
    const mounting = loop({ name: "etcd's disk", interval: 30 * SECOND }, async (pass) => {
      if (this.#pid.value === undefined && this.#context.states.value.length > 0 && !status().maintenance) {
        await retryMounts('etcd', pass);
      }
    });
    return runTasks(signal, [looking, whileTrue([this.#flaw], () => this.#flaw.value !== undefined, mounting)]);
  };

  look(): Promise<void> {
    return this.#inOrder(async () => {
      const { node, members, problems } = this.#context;
      if (node.value.etcd?.learner && this.#record) {
        await this.#save(undefined);
      }
      const places = this.#wantedPlaces;
      // The supervisor hears of an exit a moment later.
      const pid = this.#pid.value !== undefined && statOf(this.#pid.value) ? this.#pid.value : undefined;
      const matters = mustHaveData(this.#state, this.#record) && !node.value.retired;
      const { flaw, inUse, isOpening }: Examined = matters
        ? await this.#examine(places, pid)
        : { flaw: undefined, inUse: false };
      const mustStop = (inUse || isOpening) && (flaw?.kind === 'older' || flaw?.kind === 'diverged');
      const problem = flaw && describeFlaw(flaw, !!pid && !mustStop, members.servers.length);
      problems.set(PROBLEM, problem);
      const before = this.#flaw.value;
      if (!isDeepStrictEqual([flaw, places], [before, this.#places])) {
        this.#places = places;
        this.#flaw.set(flaw);
        this.fire();
      }
      if (problem && flaw.kind !== before?.kind) {
        await note({ component: 'etcd', action: 'held', message: problem.message, requestedBy: 'holdfast' });
      } else if (before && !flaw && matters) {
        await note({ component: 'etcd', action: 'data-back', message: "etcd's data is back" });
      }
      if (mustStop) {
        await this.#stop();
      }
    });
  }

  /** Notes whose data this is and how far it goes, from an etcd that is in quorum. */
  remember({ memberId, clusterId, appliedIndex }: Sample): Promise<void> {
    return this.#inOrder(async () => {
      const { cluster, node } = this.#state;
      const known = this.#record;
      if (!this.#flaw.value && node.etcd && !node.etcd.learner && (!known || known.memberId === memberId)) {
        await this.#save({ cluster: cluster.id, epoch: cluster.epoch, memberId, clusterId, reached: appliedIndex });
      }
    });
  }

  /** Stops etcd, and keeps it from starting on this data again. */
  async condemn(evidence: string): Promise<void> {
    await this.#inOrder(async () => {
      const database = await statIfExists(databaseOf(this.#wantedPlaces));
      if (this.#record && database) {
        // How far the wrong data went says nothing of the right data, which may yet be put back.
        await this.#save({ ...this.#record, reached: 0, diverged: { evidence, inode: String(database.ino) } });
      }
    });
    await this.look();
  }

  /** Keeps etcd stopped while some work is done. */
  async holding(reason: string, work: () => Promise<void>): Promise<void> {
    this.#hold = reason;
    this.fire();
    try {
      await this.#stop();
      await work();
    } finally {
      this.#hold = undefined;
      this.fire();
    }
  }

  get #state(): NodeState {
    return { node: this.#context.node.value, cluster: this.#context.cluster.value };
  }

  get #wantedPlaces(): EtcdPlaces {
    const { etcd, etcdLog } = dataPlacesOf(this.#context.config.value);
    return { etcd, etcdLog };
  }

  async #examine(places: EtcdPlaces, pid: number | undefined): Promise<Examined> {
    const outline = pid && outlineOf(places);
    const seen = outline ? `${pid} ${outline} ${this.#record?.diverged?.inode}` : undefined;
    if (seen !== undefined && seen === this.#unchanged) {
      return { flaw: undefined, inUse: true };
    }
    const found = await this.#examineFiles(places, pid);
    this.#unchanged = found.inUse && !found.flaw ? seen : undefined;
    return found;
  }

  async #examineFiles(places: EtcdPlaces, pid: number | undefined): Promise<Examined> {
    const record = this.#record;
    const path = databaseOf(places);
    const database = await statIfExists(path).catch(() => undefined);
    if (pid === undefined || !database) {
      return { flaw: await findFlaw(places, record), inUse: false };
    }
    const pair = `${pid} ${database.dev} ${database.ino}`;
    if (pair === this.#approved) {
      return { flaw: await findFlaw(places, record && { ...record, reached: 0 }), inUse: true };
    }
    // Asked first, so that a database which etcd opens meanwhile is seen by one question or the other.
    const isOpening = !this.#context.ready.value.has('etcd') && !(await hasAnyDatabaseOpen(pid));
    const [flaw, inUse] = await Promise.all([findFlaw(places, record), hasOpen(pid, database)]);
    if (inUse) {
      this.#approved = flaw ? undefined : pair;
      return { flaw, inUse };
    }
    if (!flaw && (await this.#staysDetached(pid, path))) {
      return { flaw: { kind: 'detached', detail: `${path} is not the file that etcd has open` }, inUse };
    }
    return { flaw, inUse, isOpening };
  }

  /** etcd has yet to open its database when it starts, and swaps it when it defragments or takes in a snapshot. */
  async #staysDetached(pid: number, path: string): Promise<boolean> {
    if (!this.#context.ready.value.has('etcd')) {
      return false;
    }
    await sleep(SECOND);
    const database = await statIfExists(path);
    return database !== undefined && !(await hasOpen(pid, database)) && statOf(pid)?.state.match(/[ZX]/) === null;
  }

  /** The API server goes too, since it would answer from its cache. It goes last, or it would be started again. */
  async #stop(): Promise<void> {
    const { programs } = this.#context;
    const isHeld = (): boolean => programs.value.some(({ name, waitingFor }) => name === 'etcd' && waitingFor);
    await until([programs], isHeld, AbortSignal.timeout(10 * SECOND));
    await stopUnits([unitOf('etcd')]);
    await stopUnits([unitOf('kube-apiserver')]);
  }

  async #save(record: MemberRecord | undefined): Promise<void> {
    const isNews = record?.memberId !== this.#record?.memberId;
    this.#record = record;
    if (isNews) {
      this.fire();
    }
    // A full disk must not keep a member that has diverged in service.
    await (record ? memberRecordFile.write(record) : memberRecordFile.remove()).catch((error: unknown) =>
      log.warn(messageOf(error)),
    );
  }
}
