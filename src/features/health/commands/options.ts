import { BadInput } from '../../../base/errors.ts';
import { parseDuration } from '../../../base/time.ts';
import { PROGRAM_NAMES } from '../../../model/program.ts';
import { wholeNumber } from '../../../runtime/cli/options.ts';

/** Reads "15m" as that long ago, or a date and time, which is local unless it names a zone. */
export function parseSince(text: string, now: number = Date.now()): Date {
  const trimmed = text.trim();
  const date = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/.exec(trimmed);
  let since = new Date(Number.NaN);
  if (date) {
    const [, day = '', time = '00:00', zone = ''] = date;
    // Date reads 30 February as a day in March.
    since = new Date(day).toJSON()?.startsWith(day) ? new Date(`${day}T${time}${zone}`) : since;
  } else if (/^[\d.]+[a-z][\d.a-z]*$/.test(trimmed)) {
    since = new Date(Math.max(0, now - parseDuration(trimmed)));
  }
  if (Number.isNaN(since.getTime())) {
    throw new BadInput(`"${text}" is neither a duration nor a time`, {
      fix: 'Write it as 15m, 2d, 2026-03-01 or "2026-03-01 14:30".',
    });
  }
  return since;
}

export const parseCount: (text: string) => number = wholeNumber(0, 1_000_000_000);

/** Takes the names that people have at hand: "apiserver", "holdfast-kubelet.service", "holdfast". */
export function componentName(text: string): string {
  const name = text.toLowerCase().replace(/^holdfast-|\.service$/g, '');
  if (name === 'holdfast') {
    return 'daemon';
  }
  return PROGRAM_NAMES.find((program) => program === `kube-${name.replace('api-server', 'apiserver')}`) ?? name;
}
