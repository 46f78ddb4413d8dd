import { DAY, MINUTE, parseDuration } from '../../../base/time.ts';
import { type MaintenanceWindow, WEEKDAYS } from '../resources/pool.ts';

const WEEK = 7 * DAY;

/** Milliseconds since Sunday 00:00, by the clock on the wall in that zone. */
function timeOfWeek(now: number, timeZone: string): number {
  const format = { timeZone, weekday: 'short', hour: 'numeric', minute: 'numeric', hourCycle: 'h23' } as const;
  const parts = new Intl.DateTimeFormat('en-US', format).formatToParts(now);
  const part = (type: string): string => parts.find((each) => each.type === type)?.value ?? '';
  const day = (WEEKDAYS as readonly string[]).indexOf(part('weekday'));
  return day * DAY + (Number(part('hour')) * 60 + Number(part('minute'))) * MINUTE;
}

/** Undefined while a window is open, or if there are none. Otherwise when the next one opens, in words. */
export function nextWindow(windows: readonly MaintenanceWindow[], now: number): string | undefined {
  let soonest: { wait: number; text: string } | undefined;
  for (const { days = WEEKDAYS, start, duration, timeZone = 'UTC' } of windows) {
    const [hour = 0, minute = 0] = start.split(':').map(Number);
    const present = timeOfWeek(now, timeZone);
    for (const day of days) {
      const opens = WEEKDAYS.indexOf(day) * DAY + (hour * 60 + minute) * MINUTE;
      const sinceOpening = (present - opens + WEEK) % WEEK;
      if (sinceOpening < parseDuration(duration)) {
        return undefined;
      }
      if (!soonest || WEEK - sinceOpening < soonest.wait) {
        soonest = { wait: WEEK - sinceOpening, text: `${day} ${start} ${timeZone}` };
      }
    }
  }
  return soonest?.text;
}
