import { expect, onTestFinished, test, vi } from 'vitest';
import { formatMetrics, fromSource, gauge, sourceUp } from './prometheus.ts';

test('a source that fails or hangs is reported in the one family, and costs no other its metrics', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const gathered = Promise.all([
    fromSource('failing', () => Promise.reject(new Error('no'))),
    fromSource('well', async () => [gauge('answer', 'Help.', 42), sourceUp('well', true)]),
    fromSource('hanging', () => new Promise(() => {})),
  ]);
  await vi.runAllTimersAsync();
  expect(formatMetrics((await gathered).flat()).split('\n')).toEqual([
    '# HELP holdfast_source_up Whether a source of these metrics answered.',
    '# TYPE holdfast_source_up gauge',
    'holdfast_source_up{source="failing"} 0',
    'holdfast_source_up{source="well"} 1',
    'holdfast_source_up{source="hanging"} 0',
    '# HELP holdfast_answer Help.',
    '# TYPE holdfast_answer gauge',
    'holdfast_answer 42',
    '',
  ]);
});
