import type { Cause } from '../cause.ts';
import { compareLines, isPaste, type Line, type Stretch, sameHost, secondsBetween, stretchOf } from '../read/line.ts';
import type { Episode } from './episodes.ts';
import type { Observations } from './observations.ts';

/** A stretch of up to this many lines was picked by a person, so what it holds is probably what troubles them. */
const EXCERPT_LINES = 120;
const START_SECONDS = 120;
const SHUTDOWN_SECONDS = 180;
/** What is too weak to be sure of is not worth a mention once it has been quiet for this long. */
const FAINT_MEMORY_SECONDS = 60;

/** From the weakest claim to the strongest. "routine" is what healthy nodes log too. */
export const OUTCOMES = ['routine', 'passed', 'possible', 'likely', 'certain'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export interface Judgement {
  readonly episode: Episode;
  readonly outcome: Outcome;
  /** The line that shows it to be over. */
  readonly endedBy?: Line | undefined;
}

/** Decides of each episode whether it is strong enough to report, and whether it lasted. */
export class Judge {
  readonly #observations: Observations;
  readonly #starts: readonly Line[];
  readonly #shutdowns: readonly Line[];
  readonly #latestZoned: Line | undefined;

  constructor(observations: Observations) {
    this.#observations = observations;
    this.#starts = [...observations.markers('boot'), ...observations.markers('start')];
    this.#shutdowns = observations.markers('shutdown');
    const logs = observations.sources.filter((source) => !isPaste(source));
    const ends = logs.flatMap(({ latest }) => (latest?.zoned ? [latest] : []));
    this.#latestZoned = ends.sort(compareLines).at(-1);
  }

  judge(cause: Cause): Judgement[] {
    const clearing = this.#observations.lines(cause.clearedBy);
    return this.#observations.episodes(cause).map((episode) => {
      const strength = this.#strength(cause, episode);
      const endedBy = clearing.find((line) => clears(line, episode, cause));
      const silence = this.silenceAfter(episode.last) ?? 0;
      const normal = cause.normalAtStart !== undefined;
      if (endedBy || silence > this.#patience(cause, episode) || (normal && this.#atShutdown(episode))) {
        const mattered = strength === 'certain' || strength === 'likely';
        const brief = normal && (episode.seconds ?? 0) < 300;
        return { episode, outcome: mattered && !brief && cause.role !== 'symptom' ? 'passed' : 'routine', endedBy };
      }
      if (
        strength === 'possible' &&
        (silence > FAINT_MEMORY_SECONDS || (normal && this.followsStart(episode.last, START_SECONDS)))
      ) {
        return { episode, outcome: 'routine' };
      }
      return { episode, outcome: strength !== 'routine' && this.#tooEarly(cause, episode) ? 'possible' : strength };
    });
  }

  /** For how many seconds the log went on after this line. */
  silenceAfter(line: Line): number | undefined {
    // An old container's log ends with its last error; the other logs show that the node went on.
    const comparable = line.zoned && !isPaste(line.source);
    return secondsBetween(line, (comparable && this.#latestZoned) || stretchOf(line).latest);
  }

  /** Silence means little in an excerpt, from which lines may have been cut, unless it shows a start running its course. */
  #patience(cause: Cause, { last }: Episode): number {
    const stretch = stretchOf(last);
    const whole =
      stretch.logLines > EXCERPT_LINES ||
      (last.zoned && !isPaste(last.source) && this.#observations.sources.length > 1);
    const starting = cause.normalAtStart !== undefined && this.#showsStart(stretch);
    return (cause.passesAfter ?? Number.POSITIVE_INFINITY) * (whole || starting ? 1 : 10);
  }

  #showsStart(stretch: Stretch): boolean {
    return this.#starts.some((line) => stretchOf(line) === stretch);
  }

  #strength(cause: Cause, episode: Episode): Outcome {
    const { proof, hints } = episode.counts;
    const needed = cause.hintsNeeded ?? { count: 3, seconds: 0 };
    if (proof > 0) {
      return 'certain';
    }
    if (hints >= needed.count && (episode.seconds ?? needed.seconds) >= needed.seconds) {
      return 'likely';
    }
    const stretch = stretchOf(episode.last);
    const share = episode.total / Math.max(1, stretch.logLines);
    const showsStart = this.#showsStart(stretch);
    if (!showsStart && hints > 0 && stretch.logLines <= EXCERPT_LINES && (episode.total > 1 || share >= 0.1)) {
      return 'likely';
    }
    if (!showsStart && share >= (episode.total > 1 ? 0.3 : 0.6) && episode.last.logged) {
      return 'likely';
    }
    return hints > 0 || (episode.seconds ?? 0) >= 240 ? 'possible' : 'routine';
  }

  /** It began with a start, and the log ends before it could be expected to pass. */
  #tooEarly(cause: Cause, episode: Episode): boolean {
    if (episode.fatal || (episode.seconds ?? Number.POSITIVE_INFINITY) >= (cause.normalAtStart ?? 0)) {
      return false;
    }
    return this.followsStart(episode.first, START_SECONDS);
  }

  followsStart(line: Line, seconds: number): boolean {
    return this.#starts.some((start) => {
      const since = secondsBetween(start, line);
      return since !== undefined && since > -5 && since < seconds && sameHost(start, line);
    });
  }

  #atShutdown({ first, last }: Episode): boolean {
    return this.#shutdowns.some((shutdown) => {
      const within = compareLines(shutdown, first) < 0 && (secondsBetween(shutdown, last) ?? 0) < SHUTDOWN_SECONDS;
      const restarted = (start: Line): boolean => compareLines(shutdown, start) < 0 && compareLines(start, last) < 0;
      return within && sameHost(shutdown, first) && !this.#starts.some(restarted);
    });
  }
}

function clears(line: Line, episode: Episode, cause: Cause): boolean {
  const { last } = episode;
  if (compareLines(last, line) >= 0 || !sameHost(line, last)) {
    return false;
  }
  // In a report, another block may show another machine, or this one after the cure.
  const related = !(isPaste(last.source) || isPaste(line.source)) || line.block === last.block;
  // A program that is about to exit may still log the steps of a good start.
  const dying =
    (last.level === 'fatal' || (last.level === 'error' && cause.role === 'stops')) &&
    line.pid === last.pid &&
    (secondsBetween(last, line) ?? 2) < 2;
  return (related || episode.counts.proof === 0) && !dying;
}
