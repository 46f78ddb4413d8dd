import * as z from 'zod';

/** Something wrong on a node, or in its cluster, that no program's phase shows. */
export const problemSchema = z.object({
  /** A short fixed word for scripts, such as "etcd-data". */
  id: z.string(),
  /** With a fault the node is not healthy. A warning is only shown. */
  severity: z.enum(['fault', 'warning']),
  /** What is wrong, in a sentence that names the thing. */
  message: z.string(),
  /** What the operator can do. It never deletes the only copy of anything. */
  fix: z.string(),
});

export type Problem = Readonly<z.output<typeof problemSchema>>;

/** A problem as its owner words it. */
export type Complaint = Omit<Problem, 'id'>;

export function isFault({ severity }: { readonly severity: string }): boolean {
  return severity === 'fault';
}

/** Whether a problem only follows from something else, on this node or another, and so is told after that. */
export function isSymptom({ id }: { readonly id?: string | undefined }): boolean {
  return id === 'api-unreachable' || id === 'node-not-ready' || id === 'loop-failing';
}

/** The daemon's standing problems, which `status`, `doctor` and `validate` all show. */
export class Problems {
  readonly #standing = new Map<string, Problem>();

  /** Called on every pass of the loop that owns the id: with what is wrong now, or with nothing once it is over. */
  set(id: string, problem: Complaint | undefined): void {
    if (problem) {
      this.#standing.set(id, { id, ...problem });
    } else {
      this.#standing.delete(id);
    }
  }

  get list(): readonly Problem[] {
    return [...this.#standing.values()];
  }
}
