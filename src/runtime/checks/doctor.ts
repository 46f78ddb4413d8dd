import { formatDuration, SECOND } from '../../base/time.ts';
import type { Distribution, Evidence, Severity } from '../../model/finding.ts';
import type { Problem } from '../../model/problems.ts';
import type { HostProcess } from '../processes.ts';

/** The few settings of the kubelet that checks need. A flag overrides the config file. */
export interface KubeletSettings {
  readonly file: string | undefined;
  readonly kubeconfig: string | undefined;
  readonly socket: string | undefined;
  readonly cgroupDriver: string | undefined;
  readonly refusesSwap: boolean;
  readonly resolvConf: string;
  readonly evictionHard: Readonly<Record<string, unknown>> | undefined;
}

/** What kind of node this is and where its parts are. */
export interface Survey {
  readonly distribution: Distribution | undefined;
  readonly processes: readonly HostProcess[];
  /** Undefined on a host that has not been made a node. */
  readonly kubelet: KubeletSettings | undefined;
}

export type Observation =
  /** The severity is the cause's own unless given. */
  | { readonly id: string; readonly evidence: Evidence; readonly severity?: Severity | undefined }
  /** The daemon knows of it, and words it itself. */
  | { readonly problem: Problem }
  /** The check saw the kubelet at work, or all of the node's programs. */
  | { readonly working: 'kubelet' | 'all' }
  /** Why the check could not do the rest of its work. */
  | { readonly unchecked: string }
  /** The check saw that these are not so now, whatever the journal said earlier. */
  | { readonly ruledOut: readonly string[] };

export interface DoctorCheck {
  /** Completes "Could not check ...". */
  readonly name: string;
  /** Must change nothing. What it throws is reported as the reason why it could not be checked. */
  run(node: Survey, signal: AbortSignal): Promise<Observation[]>;
}

export function seen(id: string, where: string, text: string, severity?: Severity): Observation {
  return { id, evidence: { file: where, text }, severity };
}

export function ruledOut(...ids: string[]): Observation {
  return { ruledOut: ids };
}

/** An HTTP date has whole seconds, and the answer takes time. */
const CLOCK_TOLERANCE: number = 5 * SECOND;

export function judgeClock(where: string, theirs: number, ours: number): Observation[] {
  const text = `its clock is ${formatDuration(Math.abs(theirs - ours))} ${theirs > ours ? 'ahead of' : 'behind'} this node's`;
  return Math.abs(theirs - ours) > CLOCK_TOLERANCE ? [seen('clock-skew', where, text)] : [];
}

/** A check of something that only a holdfast node has. */
export function onHoldfast(name: string, run: (signal: AbortSignal) => Promise<Observation[]>): DoctorCheck {
  return { name, run: async ({ distribution }, signal) => (distribution === 'holdfast' ? run(signal) : []) };
}
