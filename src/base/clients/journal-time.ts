// Before systemd 254, journalctl's --lines beside --since gives the oldest lines. So callers ask for --lines alone, and cut here.
import { SECOND } from '../time.ts';

/** For a line of journalctl's json or short-iso output, to the second. A message's further lines have no time, and never pass. */
export function isLoggedSince(line: string, since: number): boolean {
  const time = line.startsWith('{')
    ? Number(JSON.parse(line).__REALTIME_TIMESTAMP) / 1000
    : Date.parse(line.split(' ', 1)[0] ?? '');
  return time >= since - (since % SECOND);
}
