import type { Progress } from '../../base/progress.ts';
import type { Before } from './scope.ts';

/** One kind of thing that reset removes. Both halves look at the host afresh, so a stage is safe to repeat. */
export interface Stage {
  readonly name: string;
  /** A heading for the list, which also serves as the line of progress. */
  readonly title: string;
  /** What `remove` would remove now, a line each. */
  list(before: Before): Promise<string[]>;
  remove(before: Before, progress: Progress): Promise<void>;
}
