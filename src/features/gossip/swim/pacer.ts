import type { Environment } from './environment.ts';
import { limits } from './settings.ts';

const WINDOW = 100;

/** Runs checks at a bounded rate, urgent ones first. Its callers bound how many they hand in. */
export class Pacer {
  readonly #environment: Environment;
  readonly #urgent: (() => void)[] = [];
  readonly #ordinary: (() => void)[] = [];
  #startedInWindow = 0;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  add(check: () => void, urgent: boolean): void {
    (urgent ? this.#urgent : this.#ordinary).push(check);
    this.#drain();
  }

  clear(): void {
    this.#urgent.length = 0;
    this.#ordinary.length = 0;
  }

  #drain(): void {
    while (this.#startedInWindow < (limits.checksPerSecond * WINDOW) / 1000) {
      const check = this.#urgent.shift() ?? this.#ordinary.shift();
      if (!check) {
        return;
      }
      if (this.#startedInWindow++ === 0) {
        this.#environment.after(WINDOW, () => {
          this.#startedInWindow = 0;
          this.#drain();
        });
      }
      check();
    }
  }
}
