import { DAY } from '../../../base/time.ts';

/** The starts of each month's name in the languages that journalctl and syslog are commonly seen in. */
const MONTH_NAMES = [
  'jan ene gen янв sty led oca tam січ ian',
  'feb fév fev фев lut úno şub hel лют',
  'mar mär mrz mrt maa мар bře már бер',
  'apr avr abr апр kwi dub nis huh ápr кві',
  'may mai mag mei maj мая май kvě tou máj тра',
  'jun juin giu июн cze čen haz kes jún чер iun',
  'jul juil lug июл lip čec tem hei júl лип iul',
  'aug aoû aou ago авг sie srp ağu elo agu сер',
  'sep set сен wrz zář eyl syy sze вер',
  'oct okt ott out окт paź říj eki lok жов',
  'nov ноя lis kas лис noi',
  'dec dez déc dic des дек gru pro ara jou гру',
];
const MONTHS = new Map(MONTH_NAMES.flatMap((names, month) => names.split(' ').map((name) => [name, month] as const)));

/** The month, from 0, that a word such as "Dec", "févr." or "12月" names. */
export function monthOf(word: string): number | undefined {
  const lower = word.toLowerCase();
  const number = Number.parseInt(lower, 10);
  return number >= 1 && number <= 12 ? number - 1 : (MONTHS.get(lower.slice(0, 4)) ?? MONTHS.get(lower.slice(0, 3)));
}

const HALF_YEAR = 183 * DAY;
/** A leap year, so that 29 February exists in it. */
const STAND_IN_YEAR = 2000;

/**
 * Puts dates with and without a year on one scale. A date with no year goes in the year that brings it nearest to
 * the date before it. Until some line names a year, a stand-in is used, and real years are then shifted to match.
 */
export class Calendar {
  #previous: number | undefined;
  #year = STAND_IN_YEAR;
  /** Real year less the year on this scale. */
  #shift: number | undefined;

  /** The start of a day. */
  day(year: number | undefined, month: number, day: number): number {
    if (year !== undefined && this.#previous === undefined) {
      this.#shift = 0;
    }
    if (year === undefined || this.#shift === undefined) {
      const distance = Date.UTC(this.#year, month, day) - (this.#previous ?? Date.UTC(this.#year, month, day));
      this.#year -= Math.abs(distance) > HALF_YEAR ? Math.sign(distance) : 0;
    }
    if (year !== undefined) {
      this.#shift ??= year - this.#year;
      this.#year = year - this.#shift;
    }
    this.#previous = Date.UTC(this.#year, month, day);
    return this.#previous;
  }

  fromEpoch(milliseconds: number): number | undefined {
    const date = new Date(milliseconds);
    if (!(date.getUTCFullYear() >= 1970 && date.getUTCFullYear() < 3000)) {
      return undefined;
    }
    return this.day(date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate()) + (milliseconds % DAY);
  }

  /** "2024-11-07 06:02:41", without the year if no line named one. */
  format(time: number): string {
    const date = new Date(time);
    const two = (value: number): string => String(value).padStart(2, '0');
    const year = this.#shift === undefined ? '' : `${date.getUTCFullYear() + this.#shift}-`;
    return `${year}${two(date.getUTCMonth() + 1)}-${two(date.getUTCDate())} ${date.toISOString().slice(-13, -5)}`;
  }
}
