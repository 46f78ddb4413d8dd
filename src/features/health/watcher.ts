import { join } from 'node:path';
import { showUnits, type UnitState } from '../../base/clients/systemd.ts';
import { sleep } from '../../base/time.ts';
import { type Probe, type ProgramName, unitOf } from '../../model/program.ts';
import { bootClock } from '../../model/program-state.ts';
import { readOomKills } from './exits.ts';
import { type Answer, createProber, type Prober } from './probes.ts';
import { probeTimeout, type Trouble, worsen } from './trouble.ts';
import { runningFingerprint } from './units.ts';
import { etcdIsRewriting, isAlive, type ProcessId, readVitals, statOf } from './vitals.ts';

/** One run of a program. */
export interface Run extends ProcessId {
  readonly invocation: string;
  readonly seenAt: number;
  readonly fingerprint: string | undefined;
  readonly oomKills: number;
}

export type Presence =
  { readonly kind: 'running'; readonly run: Run } | { readonly kind: 'down' | 'between'; readonly failed: boolean };

const STARTING_LOOKS_AFTER = 3000;
const GATHERING_TIME = 2;

let gathering: { readonly units: string[]; readonly states: Promise<UnitState[]> } | undefined;

/** Keepers wake together, as after a boot. Those that ask within a few milliseconds share one run of systemctl. */
async function showTogether(unit: string): Promise<UnitState | undefined> {
  if (!gathering) {
    const units: string[] = [];
    const states = sleep(GATHERING_TIME).then(() => {
      gathering = undefined;
      return showUnits(units);
    });
    gathering = { units, states };
  }
  const position = gathering.units.push(unit) - 1;
  return (await gathering.states)[position];
}

/** Observes one program. It asks systemd only when the process that it knew has gone. */
export class Watcher {
  readonly #name: ProgramName;
  readonly #etcdFolder: () => string;
  #run: Run | undefined;
  #trouble: Trouble | undefined;
  #prober: { readonly key: string; readonly prober: Prober } | undefined;

  constructor(name: ProgramName, etcdFolder: () => string) {
    this.#name = name;
    this.#etcdFolder = etcdFolder;
  }

  /** The last run that was seen, which may have ended. */
  get lastRun(): Run | undefined {
    return this.#run;
  }

  async look(signal: AbortSignal): Promise<Presence> {
    if (this.#run && isAlive(this.#run)) {
      if (this.#run.fingerprint === undefined) {
        this.#run = { ...this.#run, fingerprint: await runningFingerprint(this.#run.pid) };
      }
      return { kind: 'running', run: this.#run };
    }
    this.close();
    const unit = await showTogether(unitOf(this.#name));
    signal.throwIfAborted();
    const found = unit?.pid ? statOf(unit.pid) : undefined;
    if (!unit || !found || !isAlive(found)) {
      const failed = unit?.active === 'failed';
      return { kind: failed || unit?.active === 'inactive' ? 'down' : 'between', failed };
    }
    const { pid, startTicks } = found;
    const [fingerprint, oomKills] = await Promise.all([runningFingerprint(pid), readOomKills(this.#name)]);
    this.#run = { pid, startTicks, invocation: unit.invocation, seenAt: bootClock(), fingerprint, oomKills };
    return { kind: 'running', run: this.#run };
  }

  async examine(
    probe: Probe,
    run: Run,
    served: boolean,
    signal: AbortSignal,
  ): Promise<{ answer: Answer; askedAt: number; trouble: Trouble | undefined }> {
    const askedAt = bootClock();
    const timeout = probeTimeout(this.#trouble);
    const answer = await this.#proberFor(probe).ask(timeout, signal);
    // A start-up is polled many times a second, and its first silence is no trouble worth measuring.
    const early = !served && bootClock() - run.seenAt < STARTING_LOOKS_AFTER;
    if (answer.kind === 'ready' || answer.kind === 'unready' || early) {
      this.#trouble = undefined;
    } else {
      const vitals = await readVitals(run.pid, bootClock());
      const rewriting = this.#name === 'etcd' && (await etcdIsRewriting(join(this.#etcdFolder(), 'member/snap')));
      this.#trouble = worsen(this.#trouble, { answer, askedAt, timeout, vitals, rewriting });
    }
    return { answer, askedAt, trouble: this.#trouble };
  }

  close(): void {
    this.#trouble = undefined;
    this.#prober?.prober.close();
    this.#prober = undefined;
  }

  #proberFor(probe: Probe): Prober {
    const key = JSON.stringify(probe);
    if (this.#prober?.key !== key) {
      this.close();
      this.#prober = { key, prober: createProber(probe) };
    }
    return this.#prober.prober;
  }
}
