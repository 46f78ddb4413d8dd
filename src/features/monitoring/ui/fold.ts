import { compareText } from '../../../base/text.ts';
import { MINUTE, SECOND } from '../../../base/time.ts';
import type { NodeOverview } from '../routes.ts';

export type PageEvent = NodeOverview['events'][number] & { readonly node: string };

/** The newest of a run of like events. */
export interface Folded extends PageEvent {
  since: string;
  /** How often each node had it. */
  readonly counts: Map<string, number>;
}

/** After a longer quiet, the same event is news again. */
const GAP = 10 * MINUTE;
/** A line has one time, so nodes share it only if they all had the event at about that time. */
const TOGETHER = 10 * SECOND;

/** What differs between repeats: counts, process ids and durations. The digits in a name or an exit code stay. */
const VARYING = / \(\d+ exits in a row\)|\d+ times in a row|pid \d+|(?<= )(\d+(ms|[smhd]))+\b/g;

/** Newest first, with the repeats of an event, on one node or on many at once, in one entry. */
export function fold(events: readonly PageEvent[], most: number): Folded[] {
  const entries: Folded[] = [];
  const runs = new Map<string, Folded>();
  for (const event of events.toSorted((one, other) => compareText(other.time, one.time))) {
    const { time, node, component, message, requestedBy } = event;
    const key = `${component} ${requestedBy} ${message.replace(VARYING, '')}`;
    const [own, latest] = [runs.get(`${node} ${key}`), runs.get(key)];
    const isWithin = (span: number, later = ''): boolean => Date.parse(later) - Date.parse(time) <= span;
    let run = isWithin(GAP, own?.since) ? own : isWithin(TOGETHER, latest?.time) ? latest : undefined;
    if (!run) {
      if (entries.length === most) {
        break;
      }
      run = { ...event, since: time, counts: new Map() };
      runs.set(key, run);
      entries.push(run);
    }
    runs.set(`${node} ${key}`, run);
    run.since = time;
    run.counts.set(node, (run.counts.get(node) ?? 0) + 1);
  }
  return entries;
}
