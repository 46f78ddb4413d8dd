// Parsers of option values that several commands share.
import { InvalidArgumentError } from 'commander';

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) < least || Number(text) > most) {
      throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
    }
    return Number(text);
  };
}

/** For a flag that may be repeated. It takes one word each time, so it cannot swallow an argument that follows it. */
export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
