import type { HealthStatus } from '../features/health/status.ts';
import type { TimelineEvent } from '../features/health/timeline.ts';
import type { Finding } from '../model/finding.ts';
import type { Problem } from '../model/problems.ts';

export const OVERVIEW_PATH = '/v1/overview';

type Counts = Readonly<Record<string, number>>;

/** The keys of a daemon's status that other parts, metrics and the page read. A part that is not running leaves its keys out. */
export interface ObservedStatus extends Partial<HealthStatus> {
  readonly name: string;
  readonly role: string;
  readonly version: string;
  readonly versions: Readonly<Record<string, string>>;
  readonly leading: boolean;
  readonly configProblem?: string | undefined;
  readonly problems?: readonly Problem[];
  readonly backup?: { readonly last?: string | undefined; readonly problem?: string | undefined };
  readonly gossip?: {
    readonly running: boolean;
    readonly members?: Counts;
    readonly counters?: Counts;
    readonly traffic?: { readonly bytesSent: number; readonly bytesReceived: number; readonly dropped: Counts };
  };
}

/** What a node tells the page about itself. */
export interface Overview {
  readonly status: ObservedStatus;
  readonly findings: readonly Pick<Finding, 'severity' | 'title' | 'fix'>[];
  readonly events: readonly Pick<TimelineEvent, 'time' | 'component' | 'action' | 'message' | 'requestedBy'>[];
}
