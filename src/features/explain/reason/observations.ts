import type { Distribution } from '../../../model/finding.ts';
import type { Cause, Join, Sign } from '../cause.ts';
import { CAUSES } from '../causes/catalogue.ts';
import { type Rule, SignMatcher } from '../match/signs.ts';
import { compareLines, type Line, type Source } from '../read/line.ts';
import { Ends, Episode, type Strength } from './episodes.ts';
import { DISTRIBUTIONS, MARKERS, type Marker, NODE_PROGRAM, TROUBLE } from './markers.ts';
import { ErrorTally, isError } from './unexplained.ts';

type Meaning =
  | { readonly kind: 'cause'; readonly cause: Cause; readonly strength: Strength }
  /** Kept in the list that belongs to these signs: a cause's `clearedBy`, a join's kind of line, or a marker. */
  | { readonly kind: 'keep'; readonly signs: readonly Sign[] }
  | { readonly kind: 'distribution'; readonly distribution: Distribution }
  | { readonly kind: 'trouble' };

export type Match = Rule<Meaning>;

function* meanings(): Generator<readonly [Sign, Meaning]> {
  const lists = new Set<readonly Sign[]>(Object.values(MARKERS));
  for (const cause of CAUSES) {
    for (const strength of ['proof', 'hints', 'faint'] as const) {
      yield* (cause[strength] ?? []).map((sign) => [sign, { kind: 'cause', cause, strength }] as const);
    }
    for (const signs of [
      cause.clearedBy ?? [],
      ...(cause.joins ?? []).flatMap((join) => Object.values(join.collect)),
    ]) {
      lists.add(signs);
    }
  }
  for (const signs of lists) {
    yield* signs.map((sign) => [sign, { kind: 'keep', signs }] as const);
  }
  yield* DISTRIBUTIONS.map(([distribution, sign]) => [sign, { kind: 'distribution', distribution }] as const);
  yield [TROUBLE, { kind: 'trouble' }];
}

let matcher: SignMatcher<Meaning> | undefined;

/** Past this many hosts, a cause's further hosts share one tally. */
const MOST_HOSTS = 64;
const RANK: Readonly<Record<Strength, number>> = { proof: 3, hints: 2, faint: 1 };

/** What the logs showed, in memory that does not grow with them. Nothing is judged here. */
export class Observations {
  readonly sources: Source[] = [];
  readonly errors: ErrorTally = new ErrorTally();
  readonly #episodes = new Map<Cause, Map<string, Ends<Episode>>>();
  readonly #totals = new Map<Cause, number>();
  readonly #kept = new Map<readonly Sign[], Ends<Line>>();
  readonly #mentions = new Map<Distribution, number>();

  /** The signs that a line may show. None means that the line need not be read any further. */
  match(bytes: Uint8Array): Match[] {
    matcher ??= new SignMatcher(meanings());
    return matcher.match(bytes).filter(({ meaning }) => {
      if (meaning.kind === 'distribution') {
        this.#mentions.set(meaning.distribution, (this.#mentions.get(meaning.distribution) ?? 0) + 1);
      }
      return meaning.kind !== 'distribution';
    });
  }

  add(line: Line, matches: readonly Match[]): void {
    const strongest = new Map<Cause, Strength>();
    for (const { meaning, when } of matches) {
      if (when && !when(line)) {
        continue;
      }
      if (meaning.kind === 'keep') {
        this.#keep(meaning.signs, line);
      } else if (meaning.kind === 'cause' && RANK[meaning.strength] >= RANK[strongest.get(meaning.cause) ?? 'faint']) {
        strongest.set(meaning.cause, meaning.strength);
      }
    }
    for (const [cause, strength] of strongest) {
      const bystander =
        cause.commonWording && line.pid !== undefined && line.program && !NODE_PROGRAM.test(line.program);
      this.#episodeFor(cause, line).add(line, bystander ? 'faint' : strength);
      this.#totals.set(cause, this.total(cause) + 1);
    }
    if (strongest.size === 0 && isError(line)) {
      this.errors.add(line);
    }
  }

  #keep(signs: readonly Sign[], line: Line): void {
    const kept = this.#kept.get(signs) ?? new Ends<Line>(150);
    this.#kept.set(signs, kept);
    if (kept.items.at(-1) !== line) {
      kept.add(line);
    }
  }

  #episodeFor(cause: Cause, line: Line): Episode {
    const hosts = this.#episodes.get(cause) ?? new Map<string, Ends<Episode>>();
    this.#episodes.set(cause, hosts);
    const host = line.host !== undefined && (hosts.size < MOST_HOSTS || hosts.has(line.host)) ? line.host : '';
    const episodes = hosts.get(host) ?? new Ends<Episode>(host === '' ? 64 : 8);
    hosts.set(host, episodes);
    const open = episodes.items.at(-1);
    if (open?.accepts(line, cause)) {
      return open;
    }
    const episode = new Episode(line);
    episodes.add(episode);
    return episode;
  }

  total(cause: Cause): number {
    return this.#totals.get(cause) ?? 0;
  }

  /** A cause's episodes, with one more for each of its joins that came to a conclusion. */
  episodes(cause: Cause): Episode[] {
    const direct = [...(this.#episodes.get(cause)?.values() ?? [])].flatMap((episodes) => episodes.items);
    return [...(cause.joins ?? []).flatMap((join) => this.#conclude(join)), ...direct];
  }

  #conclude(join: Join): Episode[] {
    const kinds = Object.entries(join.collect).map(([kind, signs]) => [kind, this.lines(signs)] as const);
    const conclusion = join.conclude(Object.fromEntries(kinds));
    const [first] = conclusion?.lines ?? [];
    if (!conclusion || !first) {
      return [];
    }
    const episode = new Episode(first);
    for (const line of conclusion.lines) {
      episode.add(line, 'proof');
    }
    episode.note = conclusion.note;
    return [episode];
  }

  /** The lines that showed one of these signs, oldest first. */
  lines(signs: readonly Sign[] | undefined): Line[] {
    return (signs && this.#kept.get(signs)?.items.toSorted(compareLines)) ?? [];
  }

  markers(marker: Marker): Line[] {
    return this.lines(MARKERS[marker]);
  }

  /** The first in order of precedence that is mentioned more than in passing. */
  get distribution(): Distribution | undefined {
    const most = Math.max(1, ...this.#mentions.values());
    return DISTRIBUTIONS.find(([name]) => (this.#mentions.get(name) ?? 0) * 4 >= most)?.[0];
  }
}
