import { expect, test } from 'vitest';
import { statusWith } from '../../runtime/routes/common.ts';
import { isHealthy } from './ask-status.ts';
import { healthKeys, problemsIn } from './status.ts';

const { answer } = statusWith(healthKeys);
const kubelet = {
  name: 'kubelet',
  phase: 'ready',
  reason: '',
  since: '2026-03-01T14:30:00.000Z',
  pid: 7,
  restarts: 0,
  log: [],
};

/** As release 0.1 sends it, with no `problems`. */
const sent = {
  name: 'worker1',
  role: 'worker',
  address: '192.0.2.1',
  clusterName: 'edge',
  epoch: 1,
  version: '0.1.0',
  versions: { kubernetes: '1.34.3' },
  leading: false,
  images: { imported: true, problems: [] },
  programs: [kubelet],
  lostContainers: [],
};

function healthy(change: object): boolean {
  return isHealthy({ ...answer.parse({ ...sent, ...change }), daemon: { running: true } });
}

test("release 0.1's status is read whole, and a later release's further keys are kept at every level", () => {
  expect(answer.parse(sent)).toEqual({ ...sent, problems: [] });
  const later = {
    ...sent,
    programs: [{ ...kubelet, more: 1 }],
    problems: [{ id: 'a', severity: 'warning', message: '', fix: '', more: 1 }],
    lostContainers: [{ id: 'c', description: '', more: 1 }],
    maintenance: { since: '', by: 'root', reason: '', more: 1 },
  };
  expect(answer.parse(later)).toEqual(later);
});

test('a node is healthy only with programs, all of them ready, and no fault', () => {
  const problem = { id: 'a', message: '', fix: '' };
  expect(healthy({})).toBe(true);
  expect(healthy({ problems: [{ ...problem, severity: 'warning' }] })).toBe(true);
  expect(healthy({ problems: [{ ...problem, severity: 'fault' }] })).toBe(false);
  expect(healthy({ lostContainers: [{ id: 'c', description: 'gone' }] })).toBe(false);
  expect(healthy({ programs: [{ ...kubelet, phase: 'a later phase' }] })).toBe(false);
  expect(healthy({ programs: [] })).toBe(false);
});

test('that no programs run is told only when no fault explains it', () => {
  const ids = (change: object): string[] =>
    problemsIn(answer.parse({ ...sent, programs: [], ...change })).map(({ id }) => id);
  expect(ids({})).toEqual(['no-programs']);
  expect(ids({ problems: [{ id: 'clock', severity: 'fault', message: '', fix: '' }] })).toEqual(['clock']);
});
