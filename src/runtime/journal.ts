import { join } from 'node:path';
import * as z from 'zod';
import { paths } from '../model/paths.ts';
import { type Migration, type Stored, storedFile } from './stored.ts';

export interface JournalEntry<Intent> {
  readonly intent: Intent;
  readonly startedAt: string;
  /** Each step that has begun, with the boot in which it last began. Another boot ID now proves a reboot since. */
  readonly steps: Readonly<Record<string, { readonly bootId: string; readonly done: boolean }>>;
}

export function journalFile<Intent>(
  name: string,
  intent: z.ZodType<Intent>,
  folder: string = paths.journal,
  migrations: readonly Migration[] = [],
): Stored<JournalEntry<Intent>> {
  const step = z.object({ bootId: z.string(), done: z.boolean() });
  const entry = z.object({ intent, startedAt: z.string(), steps: z.record(z.string(), step) });
  return storedFile(join(folder, `${name}.json`), entry as z.ZodType<JournalEntry<Intent>>, migrations);
}

/**
 * A change of several steps that survives a kill or a power cut at any point. The intent is durable before the
 * first act, and each step's start before that step. A step cut short runs again, so it must be safe to repeat.
 */
export class Operation<Intent> {
  readonly #store: Stored<JournalEntry<Intent>>;
  readonly #bootId: string;
  #entry: JournalEntry<Intent>;

  private constructor(store: Stored<JournalEntry<Intent>>, bootId: string, entry: JournalEntry<Intent>) {
    this.#store = store;
    this.#bootId = bootId;
    this.#entry = entry;
  }

  /** The operation that was left unfinished, if there is one. */
  static async resume<Intent>(
    store: Stored<JournalEntry<Intent>>,
    bootId: string,
  ): Promise<Operation<Intent> | undefined> {
    const entry = await store.read();
    return entry && new Operation(store, bootId, entry);
  }

  /** Starts afresh, in place of any unfinished operation in the same store. */
  static async begin<Intent>(
    store: Stored<JournalEntry<Intent>>,
    bootId: string,
    intent: Intent,
  ): Promise<Operation<Intent>> {
    const entry = { intent, startedAt: new Date().toISOString(), steps: {} };
    await store.write(entry);
    return new Operation(store, bootId, entry);
  }

  get intent(): Intent {
    return this.#entry.intent;
  }

  get startedAt(): string {
    return this.#entry.startedAt;
  }

  hasBegun(step: string): boolean {
    return step in this.#entry.steps;
  }

  isDone(step: string): boolean {
    return this.#entry.steps[step]?.done === true;
  }

  rebootedSince(step: string): boolean {
    return this.hasBegun(step) && this.#entry.steps[step]?.bootId !== this.#bootId;
  }

  /** Runs the act unless an earlier run completed it. */
  async step(name: string, act: () => Promise<unknown>): Promise<void> {
    if (this.isDone(name)) {
      return;
    }
    await this.#mark(name, false);
    await act();
    await this.#mark(name, true);
  }

  /** Makes a change of plan durable. */
  amend(intent: Intent): Promise<void> {
    return this.#save({ ...this.#entry, intent });
  }

  finish(): Promise<void> {
    return this.#store.remove();
  }

  #mark(name: string, done: boolean): Promise<void> {
    return this.#save({ ...this.#entry, steps: { ...this.#entry.steps, [name]: { bootId: this.#bootId, done } } });
  }

  async #save(entry: JournalEntry<Intent>): Promise<void> {
    await this.#store.write(entry);
    this.#entry = entry;
  }
}

export const RESET_JOURNAL_PATH: string = `${paths.journal}/reset.json`;
