import { printable } from './text.ts';
import { MINUTE, monotonic } from './time.ts';

const PRIORITIES = { error: 3, warn: 4, info: 6 } as const;
type Level = keyof typeof PRIORITIES;
export type Log = Readonly<Record<Level, (message: string) => void>>;

const REMEMBERED_MESSAGES = 256;

/** A log that writes a repeating warning or error once a minute, with a count of those it held back. */
export function createLog(write: (level: Level, line: string) => void, now: () => number = monotonic): Log {
  const recent = new Map<string, { writtenAt: number; held: number }>();
  const limited = (level: Level, message: string): void => {
    // Ports, pids and durations vary between repeats of one fault; a digit that ends a name does not.
    const kind = message.replace(/\b\d+/g, '').slice(0, 300);
    const last = recent.get(kind);
    if (last && now() - last.writtenAt < MINUTE) {
      last.held++;
      return;
    }
    recent.delete(kind);
    recent.set(kind, { writtenAt: now(), held: 0 });
    if (recent.size > REMEMBERED_MESSAGES) {
      recent.delete(recent.keys().next().value ?? '');
    }
    write(level, last?.held ? `${message} (and ${last.held} more like it)` : message);
  };
  return {
    info: (message) => write('info', message),
    warn: (message) => limited('warn', message),
    error: (message) => limited('error', message),
  };
}

/** The log of a long-lived process, on standard error. journald adds the time and reads the priority prefix. */
export const log: Log = createLog((level, line) => {
  const prefix = process.env.JOURNAL_STREAM ? `<${PRIORITIES[level]}>` : '';
  process.stderr.write(`${prefix}${printable(line).replaceAll('\n', ' | ')}\n`);
});
