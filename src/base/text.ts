/** Shows control and direction characters as escapes, so that outside text cannot drive a terminal. */
export function printable(text: string): string {
  return text.replace(
    /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/** The first few of what may be many: "a, b, c and 4 more". */
export function someOf(items: readonly string[], most = 3): string {
  const rest = items.length - most;
  return items.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

/** Orders by code unit, so that the order is the same in every locale. */
export function compareText(first: string, second: string): number {
  return first < second ? -1 : Number(first > second);
}

export function counted(count: number, noun: string): string {
  // toLocaleString would load the locale's data, which takes a tenth of a short command's time and memory.
  return `${String(count).replace(/(?<=^-?\d+)(?=(?:\d{3})+(?!\d))/g, ',')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Text as one word of a shell's command line. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
