import { expect, test } from 'vitest';
import { DAY } from '../../base/time.ts';
import { judgeDates } from './checks.ts';

test("a certificate's dates tell expiry from a wrong clock", () => {
  const certificate = { validFrom: 'Jan 1 00:00:00 2024 GMT', validTo: 'Jan 1 00:00:00 2025 GMT' };
  const on = (day: number): string[] =>
    judgeDates('a.crt', certificate, Date.UTC(2024, 0, 1) + day * DAY).flatMap((each) => ('id' in each ? each.id : []));
  expect([-1, 100, 350, 367].map(on)).toEqual([['clock-skew'], [], ['cert-expiring'], ['cert-expired']]);
});
