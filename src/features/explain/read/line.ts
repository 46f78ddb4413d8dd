/** A stretch of input: a whole file, or one block of log lines or of prose within it. */
export interface Stretch {
  /** Lines with a log header. */
  logLines: number;
  /** Its latest line that has a time. */
  latest: Line | undefined;
}

export interface Source extends Stretch {
  readonly name: string;
  lines: number;
  proseLines: number;
  /** Steps forward in time less steps back. Below zero, the file lists its newest line first. */
  drift: number;
}

export interface Header {
  /** Milliseconds on the analysis's `Calendar`. */
  readonly time: number | undefined;
  /** Whether the time came with a zone, and so can be trusted against another file's. */
  readonly zoned: boolean;
  readonly host: string | undefined;
  readonly program: string | undefined;
  readonly pid: number | undefined;
  readonly level: 'fatal' | 'error' | 'other' | undefined;
  /** Where the message starts in the text, after the syslog header. */
  readonly messageAt: number;
}

export interface Line extends Header {
  readonly source: Source;
  readonly block: Stretch;
  readonly number: number;
  /** False for prose and for bare terminal output. */
  readonly logged: boolean;
  readonly text: string;
}

/** A report or a terminal session, whose blocks may come from different days and machines. */
export function isPaste(source: Source): boolean {
  return source.proseLines * 50 > source.lines;
}

/** The stretch within which "later" and "nothing more was logged" mean something for this line. */
export function stretchOf(line: Line): Stretch {
  return isPaste(line.source) ? line.block : line.source;
}

/** Negative when `first` was written before `second`; zero when that cannot be told. */
export function compareLines(first: Line, second: Line): number {
  if (first.time !== undefined && second.time !== undefined && first.time !== second.time) {
    return first.time - second.time;
  }
  if (first.source !== second.source) {
    return 0;
  }
  return (first.number - second.number) * (first.source.drift < 0 ? -1 : 1);
}

export function secondsBetween(first: Line, second: Line | undefined): number | undefined {
  return first.time === undefined || second?.time === undefined ? undefined : (second.time - first.time) / 1000;
}

/** A line that names no host may be from any. */
export function sameHost(first: Line, second: Line): boolean {
  return first.host === undefined || second.host === undefined || first.host === second.host;
}
