export type Severity = 'fault' | 'warning' | 'noise';

export interface Evidence {
  /** A log, or what a live check looked at. */
  readonly file: string;
  readonly line?: number | undefined;
  readonly time?: string | undefined;
  readonly text: string;
}

/** "standing": nothing shows that it ended. "possible": too little was seen to be sure. "passed": it ended. */
export type Status = 'standing' | 'possible' | 'passed';

export interface Finding {
  readonly id: string;
  readonly severity: Severity;
  readonly title: string;
  readonly evidence: readonly Evidence[];
  /** What to do. For noise, why nothing needs doing. */
  readonly fix: string;
  readonly status: Status;
  /** How many lines or observations bear on it. The evidence is a selection of them. */
  readonly count: number;
  readonly hosts: readonly string[];
  /** How the evidence was read, where that is not plain from the lines. */
  readonly note?: string | undefined;
  /** The id of the finding that this one is a symptom of. */
  readonly causedBy?: string | undefined;
  /** The daemon states it as a standing problem. Its id need not be in the catalogue. */
  readonly stated?: true | undefined;
}

export interface UnexplainedError {
  readonly count: number;
  readonly example: Evidence;
}

export interface TimelineEntry extends Evidence {
  readonly id: string;
  readonly kind: 'began' | 'last seen' | 'ended' | 'marker';
  readonly host?: string | undefined;
}

export type Distribution = 'holdfast' | 'kubeadm' | 'k3s' | 'rke2' | 'kops' | 'openshift';

export interface Diagnosis {
  /** "unknown" means that there are errors or symptoms, and no known cause accounts for them. */
  readonly verdict: 'fault' | 'unknown' | 'no-fault';
  readonly distribution: Distribution | undefined;
  /** Root cause first, each followed by its symptoms; then warnings; then noise, unless a report is about it. */
  readonly findings: readonly Finding[];
  /** Errors that healthy nodes also log, as at start-up, and that did not last. */
  readonly passed: readonly Finding[];
  readonly unexplained: readonly UnexplainedError[];
  readonly timeline: readonly TimelineEntry[];
  readonly read: { readonly files: number; readonly lines: number };
  /** What could not be read or checked, and why. */
  readonly skipped: readonly Skipped[];
}

export interface Skipped {
  readonly what: string;
  readonly reason: string;
}
