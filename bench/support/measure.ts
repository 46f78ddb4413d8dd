import { monotonic } from '../../src/base/time.ts';

/** How many runs a benchmark makes: its first argument, or the given number. */
export function runsWanted(usual: number): number {
  const runs = Number(process.argv[2] ?? usual);
  if (!Number.isInteger(runs) || runs < 1) {
    throw new Error(`"${process.argv[2]}" is not a number of runs`);
  }
  return runs;
}

/** Milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = monotonic();
  await work();
  return monotonic() - start;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

/** Milliseconds as "median (least to most)", in seconds or as they are. */
export function spread(values: readonly number[], unit: 's' | 'ms' = 's'): string {
  const shown = (value: number): string => (unit === 's' ? (value / 1000).toFixed(1) : value.toFixed(0));
  return `${shown(median(values))} ${unit} (${shown(Math.min(...values))} to ${shown(Math.max(...values))})`;
}

/** Prints a Markdown table, ready for docs/benchmarks. */
export function printMarkdown(header: readonly string[], rows: readonly (readonly string[])[]): void {
  for (const row of [header, header.map(() => '---'), ...rows]) {
    console.log(`| ${row.join(' | ')} |`);
  }
}
