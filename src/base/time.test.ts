import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, HOUR, MINUTE, parseDuration, SECOND, withDeadline } from './time.ts';

test('durations are read as people write them', () => {
  expect(parseDuration(' 1h30m ')).toBe(HOUR + 30 * MINUTE);
  expect(parseDuration('250ms')).toBe(250);
  expect(() => parseDuration('24')).toThrow('"24" is not a duration');
  expect(() => parseDuration('-1h')).toThrow('not a duration');
});

test('whole seconds under an hour survive formatting', () => {
  const seconds = fc.integer({ min: 1, max: 3599 });
  fc.assert(
    fc.property(seconds, (count) => parseDuration(formatDuration(count * SECOND)) === count * SECOND),
    { seed: 1 },
  );
});

test('a deadline ends work that ignores its signal', async () => {
  const never = withDeadline({ what: 'the wait', timeout: 5 }, () => new Promise(() => {}));
  await expect(never).rejects.toThrow('the wait did not finish within 5ms');
});
