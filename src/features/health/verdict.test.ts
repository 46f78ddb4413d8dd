import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../base/time.ts';
import { spend } from './budget.ts';
import { afterCrash, afterReady, type History, NO_HISTORY } from './history.ts';
import type { Answer } from './probes.ts';
import { probeTimeout, type Trouble, worsen } from './trouble.ts';
import { judge, type Situation } from './verdict.ts';
import type { Vitals } from './vitals.ts';

const CALM = { cpu: 0, memory: 0, io: 0 };
const QUIET: Situation = {
  name: 'kube-apiserver',
  now: 0,
  observed: { kind: 'down' },
  history: NO_HISTORY,
  needs: [],
  waitingFor: undefined,
  maintenance: false,
};

interface Story {
  readonly answer?: Answer['kind'];
  readonly served?: boolean;
  readonly rewriting?: boolean;
  /** How much later than its time-out each probe returns. */
  readonly lateBy?: number;
  vitals?(now: number): Partial<Vitals>;
  situation?(now: number): Partial<Situation>;
}

/** Probes a program for an hour as its keeper would, and gives the time at which it is killed. */
function killedAt(story: Story): number | undefined {
  const { answer: kind = 'silent', served = true, rewriting = false, lateBy = 0 } = story;
  const answer = { kind, reason: 'no answer' };
  let trouble: Trouble | undefined;
  for (let now = 0; now < 60 * MINUTE; now += 250) {
    const [askedAt, timeout] = [now, probeTimeout(trouble)];
    now += kind === 'silent' ? timeout + lateBy : 0;
    const idle = { at: now, halted: undefined, cpuTime: 0, queueTime: 0, threadStates: 'SS', pressure: CALM };
    const vitals = { ...idle, ...story.vitals?.(now) };
    trouble = kind === 'unready' ? undefined : worsen(trouble, { answer, askedAt, timeout, vitals, rewriting });
    const observed = { kind: 'running', outdated: false, served, answer, trouble } as const;
    if (judge({ ...QUIET, now, observed, ...story.situation?.(now) }).step === 'kill') {
      return now;
    }
  }
  return undefined;
}

const etcdDown = { needs: [{ name: 'etcd', readyAt: undefined, changing: false }] } as const;
const halted = (): Partial<Vitals> => ({ halted: 'stopped', pressure: { cpu: 99, memory: 99, io: 99 } });

describe('a hang', () => {
  test.each<[string, Story, number, number]>([
    ['idle and silent', {}, 6 * SECOND, 7 * SECOND],
    ['stopped, under any load', { vitals: halted, situation: () => etcdDown }, 5 * SECOND, 6 * SECOND],
    ['on a loaded host', { vitals: () => ({ pressure: { ...CALM, cpu: 90 } }) }, MINUTE, 2 * MINUTE],
    ['spinning', { vitals: (now) => ({ cpuTime: now }) }, 5 * MINUTE, 6 * MINUTE],
    ['starved', { vitals: (now) => ({ queueTime: now }) }, 5 * MINUTE, 6 * MINUTE],
    ['waiting for the disk', { vitals: () => ({ threadStates: 'SD' }) }, 5 * MINUTE, 6 * MINUTE],
    ['failing its liveness check', { answer: 'failing' }, 2 * MINUTE, 3 * MINUTE],
    ['during start-up', { served: false }, 10 * MINUTE, 11 * MINUTE],
  ])('is ended in its time: %s', (_, story, earliest, latest) => {
    expect(killedAt(story)).toBeGreaterThanOrEqual(earliest);
    expect(killedAt(story)).toBeLessThan(latest);
  });

  test.each<[string, Story]>([
    ['its etcd is down', { situation: () => etcdDown }],
    [
      'its etcd has not answered since',
      { situation: () => ({ needs: [{ name: 'etcd', readyAt: 0, changing: false }] }) },
    ],
    ['it says that it has no quorum', { answer: 'unready' }],
    ['etcd replays its log', { served: false, situation: () => ({ name: 'etcd' }) }],
    ['etcd defragments', { rewriting: true }],
    ['the whole machine keeps pausing', { lateBy: 20 * SECOND }],
    ['the node is in maintenance', { vitals: halted, situation: () => ({ maintenance: true }) }],
  ])('is not ended while %s', (_, story) => {
    expect(killedAt(story)).toBeUndefined();
  });

  test('gets its full time once its dependency is back', () => {
    const back = 3 * MINUTE;
    const situation = (now: number) =>
      now < back ? etcdDown : { needs: [{ name: 'etcd', readyAt: now, readySince: back, changing: false } as const] };
    expect(killedAt({ situation })).toBeGreaterThanOrEqual(back + 6 * SECOND);
  });

  test('waits for the budget once five remedies are spent', () => {
    const history = { ...NO_HISTORY, remedies: [0, 1, 2, 3, 4].reduce<number[]>(spend, []) };
    expect(killedAt({ situation: () => ({ history }) })).toBeGreaterThanOrEqual(15 * MINUTE);
  });
});

describe('a program that is not running', () => {
  const crashed = (times: number, from: History = NO_HISTORY): History =>
    Array.from({ length: times }).reduce<History>((history) => afterCrash(history, 'run', 'exited', 0, 0), from);

  test('starts only when its inputs exist', () => {
    expect(judge(QUIET).step).toBe('start');
    expect(judge({ ...QUIET, ...etcdDown })).toEqual({ phase: 'waiting', reason: 'waiting for etcd' });
    expect(judge({ ...QUIET, waitingFor: 'its Node' })).toEqual({ phase: 'waiting', reason: 'waiting for its Node' });
  });

  test('starts after a boot in maintenance, but not once an operator has stopped it', () => {
    expect(judge({ ...QUIET, maintenance: true }).step).toBe('start');
    expect(judge({ ...QUIET, maintenance: true, history: { ...NO_HISTORY, started: true } }).phase).toBe('stopped');
  });

  test('backs off from its third failed start, up to two minutes', () => {
    expect([2, 3, 4, 5, 50].map((times) => crashed(times).retryAt)).toEqual([undefined, 2000, 4000, 8000, 120_000]);
    expect(judge({ ...QUIET, history: crashed(3), observed: { kind: 'between' } }).step).toBe('hold');
    expect(judge({ ...QUIET, history: crashed(3), now: 1999 })).toMatchObject({ phase: 'crash-looping' });
    expect(judge({ ...QUIET, history: crashed(3), now: 1999 }).step).toBeUndefined();
    expect(judge({ ...QUIET, history: crashed(3), now: 2000 }).step).toBe('start');
  });

  test('is forgiven its crashes after a steady minute', () => {
    const ready = afterReady(crashed(4), 'next', 0);
    expect(afterReady(ready, 'next', 59 * SECOND).crashes).toBe(4);
    expect(afterReady(ready, 'next', MINUTE).crashes).toBe(0);
  });
});

test('a new config waits for a dependency that is itself being restarted', () => {
  const answer = { kind: 'ready', reason: '' } as const;
  const observed = { kind: 'running', outdated: true, served: true, answer, trouble: undefined } as const;
  expect(judge({ ...QUIET, observed }).step).toBe('renew');
  expect(judge({ ...QUIET, observed, needs: [{ name: 'etcd', readyAt: 0, changing: true }] }).step).toBeUndefined();
});

test('no mix of load and pauses has a program killed within five seconds of silence', () => {
  const look = fc.record({ halted: fc.constantFrom(undefined, 'stopped'), cpuTime: fc.nat(), queueTime: fc.nat() });
  const property = fc.property(fc.array(look, { minLength: 1 }), fc.nat(3000), (looks, lateBy) => {
    const vitals = (now: number) => looks[now % looks.length] ?? {};
    return (killedAt({ vitals, lateBy }) ?? Number.POSITIVE_INFINITY) >= 5 * SECOND;
  });
  fc.assert(property, { seed: 3, numRuns: 200 });
});
