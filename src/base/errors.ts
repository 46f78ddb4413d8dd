export interface FailureOptions {
  /** What the user should do next. */
  readonly fix?: string | undefined;
  readonly cause?: unknown;
}

/** A failure told in the user's terms: what failed and why. The command exits with 1. */
export class Failure extends Error {
  readonly fix: string | undefined;

  constructor(message: string, options: FailureOptions = {}) {
    super(message, { cause: options.cause });
    this.name = new.target.name;
    this.fix = options.fix;
  }
}

/** Bad usage or unreadable input. The command exits with 2. */
export class BadInput extends Failure {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The code of a system error, such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** Gives undefined in place of the named system errors, and lets every other error through. */
export async function tolerate<T>(work: Promise<T>, ...codes: string[]): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codes.includes(codeOf(error) ?? '')) {
      return undefined;
    }
    throw error;
  }
}

/** Whether the work ends without an error. For a question whose every failure means "no". */
export function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}

const FILE_REASONS: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
};

/** Why a file could not be used, without the code, system call and path that Node puts around the reason. */
export function fileReasonOf(error: unknown): string {
  const code = codeOf(error) ?? '';
  return FILE_REASONS[code] ?? new RegExp(`^${code}: ([^,]+),`).exec(messageOf(error))?.[1] ?? messageOf(error);
}
