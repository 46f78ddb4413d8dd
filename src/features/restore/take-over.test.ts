import { describe, expect, test } from 'vitest';
import { requireFitHost, requireMayTakeOver } from './restore.ts';
import type { Survey } from './survey.ts';
import { type Position, requireBest } from './survivors.ts';

const near = { name: 'b', address: '192.0.2.2' };
const far = { ...near, through: 'worker1' };

describe('a restore', () => {
  const backup = { cluster: { id: 'own' } };
  const server = { name: 'a', role: 'server' } as const;

  test('goes on a blank host or a server of its cluster', () => {
    expect(() => requireFitHost(backup, undefined, undefined, 'isolated')).not.toThrow();
    expect(() => requireFitHost(backup, server, { id: 'own' }, 'careful')).not.toThrow();
  });

  test.each([
    ['another cluster', server, { id: 'other' }, 'take-over'],
    ['is a worker', { name: 'a', role: 'worker' }, { id: 'own' }, 'take-over'],
    ['runs a drill', server, { id: 'copy', drillOf: 'own' }, 'take-over'],
    ['needs a blank one', server, { id: 'own' }, 'isolated'],
  ] as const)('refuses a host: %s', (why, node, cluster, mode) => {
    expect(() => requireFitHost(backup, node, cluster, mode)).toThrow(why);
  });

  test('retires a server that answers, here or to any node, only when told to take over', () => {
    expect(() => requireMayTakeOver({ live: [near] }, 'careful')).toThrow('b (192.0.2.2) answers');
    expect(() => requireMayTakeOver({ live: [far] }, 'careful')).toThrow('as worker1 says');
    expect(() => requireMayTakeOver({ live: [near] }, 'take-over')).not.toThrow();
    expect(() => requireMayTakeOver({ live: [] }, 'careful')).not.toThrow();
  });
});

describe('a recovery', () => {
  const at = (revision: number, more: Partial<Position> = {}): Position => ({ name: 'b', revision, ...more });
  const recover = (theirs: Position[], survey: Partial<Survey>): void =>
    requireBest({ name: 'a', epoch: 5, revision: 10 }, theirs, {
      live: [near],
      servers: [],
      epoch: 5,
      revoked: [],
      ...survey,
    });

  test.each<[string, Position[], Partial<Survey>]>([
    ['b has newer data than a', [at(9, { name: 'c' }), at(11)], {}],
    ['b is part of a quorum', [at(3, { quorum: true })], {}],
    ['already restored or recovered', [at(0, { corrupt: true })], { epoch: 6 }],
    ['cut off from servers that still run', [at(0, { corrupt: true })], { live: [far] }],
  ])('is refused: %s', (why, theirs, survey) => {
    expect(() => recover(theirs, survey)).toThrow(why);
  });

  test('goes ahead where no server has more, or where revisions prove nothing', () => {
    for (const theirs of [[], [at(0), at(10)], [at(11, { corrupt: true })]]) {
      expect(() => recover(theirs, {})).not.toThrow();
    }
  });
});
