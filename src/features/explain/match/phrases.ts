const SYMBOLS = 'abcdefghijklmnopqrstuvwxyz0123456789';
const WIDTH = SYMBOLS.length + 1;
const LAST_LETTER = 26;
const WHOLE_WORD_BELOW = 10;
const NARROWEST_SCREEN = 78;

/** Each byte's column in the table. Column 0 is for what matching ignores. */
const COLUMNS = new Uint8Array(256);
for (const [index, symbol] of [...SYMBOLS].entries()) {
  COLUMNS[symbol.charCodeAt(0)] = index + 1;
  COLUMNS[symbol.toUpperCase().charCodeAt(0)] = index + 1;
}

export function fold(phrase: string): string {
  return phrase.toLowerCase().replace(/[^a-z0-9]/g, '');
}

function isLetter(byte: number | undefined): boolean {
  const column = COLUMNS[byte ?? 0] ?? 0;
  return column > 0 && column <= LAST_LETTER;
}

/** Whether the `length` symbols that end at `last` have no letter on either side. */
function standsAlone(bytes: Uint8Array, last: number, length: number): boolean {
  // A capital after a small letter starts a new word, as where two lines were fused.
  const newWord = (bytes[last] ?? 0) >= 0x61 && (bytes[last + 1] ?? 0) < 0x61;
  if (isLetter(bytes[last + 1]) && !newWord) {
    return false;
  }
  let before = last;
  for (let left = length; left > 0; before--) {
    left -= COLUMNS[bytes[before] ?? 0] ? 1 : 0;
  }
  return !isLetter(bytes[before]);
}

/**
 * Finds any number of phrases in one pass, at one table look-up for each byte (the Aho-Corasick automaton).
 * Time is linear whatever the input, and does not grow with the catalogue.
 */
export class PhraseFinder {
  readonly #lengths: readonly number[];
  readonly #next: Uint16Array;
  /** The phrases that end in each state. */
  readonly #ends: (number[] | undefined)[] = [];
  readonly #hasEnd: Uint8Array;
  /** For a state that is most of the way through one phrase and no other, that phrase. */
  readonly #nearly = new Map<number, number>();

  /** The phrases must be folded. Each is known by its index from then on. */
  constructor(phrases: readonly string[]) {
    this.#lengths = phrases.map((phrase) => phrase.length);
    const most = this.#lengths.reduce((sum, length) => sum + length, 1);
    if (most > 0xffff) {
      throw new RangeError('the phrases need more states than the table can number');
    }
    this.#next = new Uint16Array(most * WIDTH);
    this.#hasEnd = new Uint8Array(most);
    this.#link(this.#insert(phrases));
  }

  #insert(phrases: readonly string[]): number {
    let states = 1;
    for (const [id, phrase] of phrases.entries()) {
      let state = 0;
      for (let index = 0; index < phrase.length; index++) {
        const cell = state * WIDTH + (COLUMNS[phrase.charCodeAt(index)] ?? 0);
        const shared = this.#next[cell] !== 0;
        state = this.#next[cell] || states++;
        this.#next[cell] = state;
        if (shared) {
          this.#nearly.delete(state);
        } else if (index >= 18 && index >= phrase.length * 0.7) {
          this.#nearly.set(state, id);
        }
      }
      this.#ends[state] = [id];
    }
    return states;
  }

  /** Fills in, breadth first, where each state goes on a symbol that does not continue its phrase. */
  #link(states: number): void {
    const next = this.#next;
    const fallbacks = new Uint16Array(states);
    const queue = [0];
    for (const state of queue) {
      const fallback = fallbacks[state] ?? 0;
      const inherited = this.#ends[fallback];
      if (inherited) {
        this.#ends[state] = [...(this.#ends[state] ?? []), ...inherited];
      }
      this.#hasEnd[state] = this.#ends[state] ? 1 : 0;
      next[state * WIDTH] = state;
      for (let column = 1; column < WIDTH; column++) {
        const child = next[state * WIDTH + column] ?? 0;
        const otherwise = state === 0 ? 0 : (next[fallback * WIDTH + column] ?? 0);
        if (child === 0) {
          next[state * WIDTH + column] = otherwise;
        } else {
          fallbacks[child] = otherwise;
          queue.push(child);
        }
      }
    }
  }

  /** The phrases in a line, once for each time they occur. */
  find(bytes: Uint8Array): number[] {
    const next = this.#next;
    const hasEnd = this.#hasEnd;
    const found: number[] = [];
    const length = bytes.length;
    let state = 0;
    for (let index = 0; index < length; index++) {
      const column = COLUMNS[bytes[index] as number] as number;
      state = next[state * WIDTH + column] as number;
      if (hasEnd[state] === 1 && column !== 0) {
        this.#collect(state, bytes, index, found);
      }
    }
    // A pager or a terminal may have cut the line inside a phrase.
    const cutShort = length >= NARROWEST_SCREEN ? this.#nearly.get(state) : undefined;
    if (cutShort !== undefined) {
      found.push(cutShort);
    }
    return found;
  }

  #collect(state: number, bytes: Uint8Array, index: number, found: number[]): void {
    for (const id of this.#ends[state] ?? []) {
      const length = this.#lengths[id] ?? 0;
      if (length >= WHOLE_WORD_BELOW || standsAlone(bytes, index, length)) {
        found.push(id);
      }
    }
  }
}
