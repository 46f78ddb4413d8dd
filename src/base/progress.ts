/** How long work tells the user what it is doing. */
export interface Progress {
  /** A new step begins, and the one before it is done. */
  step(message: string): void;
  /** How far the current step has come, such as bytes fetched. Shown only on a terminal. */
  detail(message: string): void;
  warn(message: string): void;
}

export const silent: Progress = { step() {}, detail() {}, warn() {} };
