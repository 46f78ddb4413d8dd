import type { ClusterSettings, Config } from '../../model/config/schema.ts';

/** What is about to be done to this host. */
export interface Subject {
  readonly role: 'server' | 'worker';
  readonly config: Config;
  readonly cluster: ClusterSettings;
  /** For a join: the server and, if it answered, its clock as it reads now. */
  readonly server?: { readonly address: string; readonly time?: Date | number } | undefined;
  /** Holdfast has run on this host before, so the room that it needs may be room that it has taken. */
  readonly resuming?: boolean | undefined;
  /** The config may be a backup's, and so of another network. */
  readonly restoring?: boolean | undefined;
}

export interface Obstacle {
  /** A failure stops init and join; a warning does not. */
  readonly severity: 'failure' | 'warning';
  readonly message: string;
  readonly fix: string;
}

export interface PreflightCheck {
  /** What the user writes to waive it. Checks that share a name give one result. */
  readonly name: string;
  /** Undefined where the check has nothing to do with the subject. */
  run(subject: Subject): Promise<Obstacle[] | undefined>;
}

/** Pairs the part that looks at the host with the pure part that judges what was seen. */
export function defineCheck<Facts>(
  name: string,
  gather: (subject: Subject) => Promise<Facts | undefined>,
  judge: (facts: Facts, subject: Subject) => Obstacle[],
): PreflightCheck {
  return {
    name,
    async run(subject) {
      const facts = await gather(subject);
      return facts === undefined ? undefined : judge(facts, subject);
    },
  };
}

export function failure(message: string, fix: string): Obstacle {
  return { severity: 'failure', message, fix };
}

export function warning(message: string, fix: string): Obstacle {
  return { severity: 'warning', message, fix };
}
