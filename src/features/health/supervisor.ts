import { reloadSystemd } from '../../base/clients/systemd.ts';
import { keepOnly } from '../../base/data.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { makeFolder } from '../../base/files.ts';
import { loop, runTasks, serializer, type Task, untilAborted, Watched } from '../../base/tasks.ts';
import { MINUTE } from '../../base/time.ts';
import { watchFolder } from '../../base/watch-folder.ts';
import { PROGRAM_NAMES, type Program, type ProgramName } from '../../model/program.ts';
import { healthPaths, type ProgramState } from '../../model/program-state.ts';
import { Keeper, type Surroundings } from './keeper.ts';
import type { Maintenance } from './maintenance.ts';
import { fingerprintOf, type Prepared, reloadIfStale, removeOtherPrograms, writeProgram } from './units.ts';

function differ(one: Prepared | undefined, other: Prepared | undefined): boolean {
  return one?.fingerprint !== other?.fingerprint || one?.program.waitingFor !== other?.program.waitingFor;
}

/** Makes the node's units match the wanted programs, and gives each program a keeper. */
export class Supervisor {
  readonly states = new Watched<readonly ProgramState[]>([]);
  readonly #programs: Watched<readonly Program[]>;
  readonly #maintenance: Watched<Maintenance | undefined>;
  readonly #keepers: readonly Keeper[];
  /** Why a program's files could not be written. */
  readonly #faults = new Map<ProgramName, string>();
  readonly #lastPhases = new Map<ProgramName, string>();
  /** An old config must never be written over a newer one. */
  readonly #inOrder = serializer();
  #mayBeStale = true;
  #inMaintenance = false;

  /** An empty list of programs means that it is not known yet. */
  constructor(
    programs: Watched<readonly Program[]>,
    maintenance: Watched<Maintenance | undefined>,
    etcdFolder: () => string,
  ) {
    this.#programs = programs;
    this.#maintenance = maintenance;
    const around: Surroundings = {
      need: (name) => this.#keeper(name)?.asNeed ?? { name, readyAt: undefined, changing: false },
      inMaintenance: () => maintenance.value !== undefined,
      etcdFolder,
      changed: (name) => this.#changed(name),
      rewrite: (name) => this.#inOrder(() => this.#rewrite(name)),
    };
    this.#keepers = PROGRAM_NAMES.map((name) => new Keeper(name, around));
  }

  readonly run: Task = async (signal) => {
    await makeFolder(healthPaths.exits, 0o700);
    const options = { name: 'programs', interval: 5 * MINUTE, on: [this.#programs, this.#maintenance] };
    const preparing = loop(options, (pass) => this.#inOrder(() => this.#prepare(pass)));
    await runTasks(signal, [this.#wakeOnExits, ...this.#keepers.map((keeper) => keeper.run), preparing]);
  };

  readonly #wakeOnExits: Task = async (signal) => {
    const stop = watchFolder(healthPaths.exits, (file) => this.#keeper(file?.split('.')[0])?.wake.fire());
    await untilAborted(signal);
    stop();
  };

  #keeper(name: string | undefined): Keeper | undefined {
    return this.#keepers.find((keeper) => keeper.name === name);
  }

  async #prepare(signal: AbortSignal): Promise<void> {
    const programs = this.#programs.value;
    if (programs.length === 0) {
      return;
    }
    const written = (await Promise.all(programs.map((program) => this.#write(program)))).flat();
    const names = programs.map((program) => program.name);
    if (this.#mayBeStale) {
      await reloadIfStale(
        written.map(({ program }) => program.name),
        signal,
      );
      this.#mayBeStale = false;
    }
    const maintenanceChanged = this.#inMaintenance !== (this.#maintenance.value !== undefined);
    this.#inMaintenance = this.#maintenance.value !== undefined;
    for (const keeper of this.#keepers) {
      const found = written.find(({ program }) => program.name === keeper.name);
      const before = keeper.prepared;
      if (found || !names.includes(keeper.name)) {
        keeper.prepared = found;
      }
      // A keeper whose program is down asks systemd each time that it wakes, so only news wakes it.
      if (maintenanceChanged || differ(before, keeper.prepared)) {
        keeper.wake.fire();
      }
    }
    this.#publish();
    await removeOtherPrograms(names, signal);
    keepOnly(this.#faults, (name) => names.includes(name));
    if (this.#faults.size > 0) {
      // A program stays ready on its old files, so only the failing loop shows that something is wrong.
      throw new Failure([...this.#faults].map(([name, fault]) => `${name}: ${fault}`).join('; '));
    }
  }

  /** One program's fault, such as a full disk, must not leave the others unsupervised. */
  async #write(program: Program): Promise<Prepared[]> {
    const before = this.#keeper(program.name)?.prepared;
    const fingerprint = fingerprintOf(program);
    const same = before?.fingerprint === fingerprint;
    try {
      // An operator's edits to the files stand until maintenance ends.
      const changed = same && this.#maintenance.value ? [] : await writeProgram(program);
      this.#mayBeStale ||= changed.length > 0;
      this.#faults.delete(program.name);
      return [{ program, fingerprint, changed: same ? before.changed : changed }];
    } catch (error) {
      this.#faults.set(program.name, `its files cannot be written: ${messageOf(error)}`);
      return [];
    }
  }

  async #rewrite(name: ProgramName): Promise<void> {
    const program = this.#keeper(name)?.prepared?.program;
    if (program && (await writeProgram(program)).length > 0) {
      await reloadSystemd();
    }
  }

  #changed(name: ProgramName): void {
    const phase = this.#keeper(name)?.state.phase ?? '';
    if (this.#lastPhases.get(name) !== phase) {
      this.#lastPhases.set(name, phase);
      for (const keeper of this.#keepers.filter(({ prepared }) => prepared?.program.needs.includes(name))) {
        keeper.wake.fire();
      }
    }
    this.#publish();
  }

  #publish(): void {
    const states = this.#programs.value.flatMap(({ name }) => {
      const state = this.#keeper(name)?.state;
      return state ? [{ ...state, reason: this.#faults.get(name) ?? state.reason }] : [];
    });
    this.states.set(states);
  }
}
