import { lastJournalLines } from '../../base/clients/systemd.ts';
import { messageOf } from '../../base/errors.ts';

export interface LastWords {
  readonly fatal: string | undefined;
  readonly lines: readonly string[];
}

// Go's runtime, klog, cobra, the flag package, zap, capnslog, logrus, containerd's main, and Node.
const FATAL =
  /^(panic: |fatal error: |F\d{4} |[Ee]rror: |flag provided but not defined|containerd: )|"command failed"|"level":"(fatal|panic)"|level=fatal| C \| /;
const USAGE = /^(\s+-|Usage:$|Flags:$|[\w ]+ flags:$)/;
const LINE_LIMIT = 500;

/** A stack trace or a page of usage may follow the line that matters, so the lines shown end near it. */
export function pickLastWords(output: readonly string[]): LastWords {
  const journal = output.filter((line) => !USAGE.test(line));
  const index = journal.findLastIndex((line) => FATAL.test(line));
  const end = index === -1 ? journal.length : index + 1;
  // Each attempt of a crash loop says the same.
  const lines = [...new Set(journal.slice(Math.max(0, end - 10), end).reverse())].reverse();
  return { fatal: journal[index]?.slice(0, LINE_LIMIT), lines: lines.map((line) => line.slice(0, LINE_LIMIT)) };
}

export async function readLastWords(unit: string, signal?: AbortSignal): Promise<LastWords> {
  try {
    return pickLastWords(await lastJournalLines({ unit, lines: 600, signal }));
  } catch (error) {
    return { fatal: undefined, lines: [`(the journal cannot be read: ${messageOf(error)})`] };
  }
}
