import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  choose,
  DRAIN_LIMIT,
  type Health,
  type Outcome,
  observe,
  overtake,
  readAnswer,
  shouldEvict,
  UNPROBED,
} from './verdict.ts';

type Probe = readonly [condition: Outcome['condition'], startedAt: number, endedAt?: number];

function after(...probes: Probe[]): Health {
  return probes.reduce(
    (health, [condition, start, end]) => observe(health, { condition }, start, end ?? start),
    UNPROBED,
  );
}

function owingRead(health: Health): Health {
  return { ...health, owedRead: { overtakenAt: undefined } };
}

describe('closing connections', () => {
  const frozen = after(['ready', 0], ['unreachable', 1000, 2400]);

  test('waits for another server to pass a probe begun after the failure', () => {
    expect(shouldEvict(frozen, [after(['ready', 0], ['ready', 2000])], 2400)).toBe(false);
    expect(shouldEvict(frozen, [after(['ready', 0], ['ready', 2401])], 2402)).toBe(true);
  });

  test('follows as soon as the survivors of a dead etcd leader are ready', () => {
    expect(shouldEvict(frozen, [after(['ready', 0], ['unready', 1000, 3000], ['ready', 3100])], 3100)).toBe(true);
  });

  test("does not follow from one server being heard first when this node's network returns", () => {
    expect(shouldEvict(frozen, [after(['unreachable', 1000, 2400], ['ready', 2500])], 2500)).toBe(false);
  });

  test('follows when one server alone stays unready', () => {
    const witness = after(['ready', 0], ['ready', 4500]);
    expect(shouldEvict(after(['unready', 1000], ['unready', 3000]), [witness], 4500)).toBe(false);
    expect(shouldEvict(after(['unready', 1000], ['unready', 4400]), [witness], 4500)).toBe(true);
  });

  test('waits, but not for long, for a survivor to serve a read', () => {
    const witness = owingRead(after(['ready', 0], ['ready', 2401]));
    expect(shouldEvict(frozen, [witness], 2500)).toBe(false);
    expect(shouldEvict(frozen, [witness], 5400)).toBe(true);
  });

  test('follows a second after another server has served the read that an unready one still owes', () => {
    const witness = after(['ready', 0], ['ready', 3001]);
    const stalled = owingRead(after(['ready', 0], ['unready', 3000]));
    expect(shouldEvict(stalled, [witness], 3500)).toBe(false);
    expect(shouldEvict(overtake(stalled, 2600), [witness], 3500)).toBe(false);
    expect(shouldEvict(overtake(overtake(stalled, 2500), 3400), [witness], 3500)).toBe(true);
  });

  test('never follows from a slow read alone, which load can cause', () => {
    const busy = overtake(owingRead(after(['ready', 0], ['ready', 7000])), 1000);
    expect(shouldEvict(busy, [after(['ready', 0], ['ready', 7000])], 7000)).toBe(false);
  });

  test('leaves a stopping server time to finish, also once it has closed its port', () => {
    const stopping = after(['stopping', 1000], ['unreachable', 4000]);
    const witness = after(['ready', 0], ['ready', 5000]);
    expect(shouldEvict(stopping, [witness], 5000)).toBe(false);
    expect(shouldEvict(stopping, [witness], 1000 + DRAIN_LIMIT)).toBe(true);
  });

  test('never follows from an election that servers enter and leave up to 2 s apart', () => {
    const lags = fc.array(fc.record({ enters: fc.nat(2000), leaves: fc.nat(2000) }), { minLength: 2, maxLength: 5 });
    const property = fc.property(lags, fc.nat(20_000), (servers, length) => {
      let healths = servers.map(() => UNPROBED);
      for (let now = 0; now < 30_000; now += 250) {
        healths = servers.map(({ enters, leaves }, index) => {
          const failing = now >= 1000 + enters && now < 3000 + length + leaves;
          return observe(healths[index] ?? UNPROBED, { condition: failing ? 'unready' : 'ready' }, now, now);
        });
        if (healths.some((health, index) => shouldEvict(health, healths.toSpliced(index, 1), now))) {
          return false;
        }
      }
      return true;
    });
    fc.assert(property, { seed: 5 });
  });
});

test('a connection goes to the least loaded ready server, and to a failed one only when there is no other', () => {
  const busy = { health: after(['ready', 0]), load: 9 };
  const quiet = { health: after(['ready', 0]), load: 2 };
  const failed = { health: after(['unreachable', 0]), load: 0 };
  expect(choose([busy, failed, quiet])).toBe(quiet);
  expect(choose([failed])).toBe(failed);
  expect(choose([busy, { ...quiet, health: overtake(owingRead(quiet.health), 0) }])).toBe(busy);
  expect(choose([])).toBeUndefined();
});

test('an answer names the checks that failed', () => {
  expect(readAnswer(500, '[+]ping ok\n[-]etcd failed: reason withheld\n').reason).toBe('failed checks: etcd');
  expect(readAnswer(500, '[+]ping ok\n[-]shutdown failed: reason withheld\n').condition).toBe('stopping');
  expect(readAnswer(403, '{}')).toEqual({ condition: 'unready', reason: '/readyz answered 403' });
});
