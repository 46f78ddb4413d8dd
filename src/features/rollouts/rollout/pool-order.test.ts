import { expect, test } from 'vitest';
import { FREE, machine } from '../../../../test/support/updates/machines.ts';
import { heldByOtherPools } from './pool-order.ts';

const REBOOT = { ...FREE, changes: true, drain: true, reboot: true };
const lacksRelease = (): boolean => false;
const servers = { halt: undefined, busy: 1, progress: [{ name: 'server1', state: 'Rebooting', waitingFor: '' }] };

test('workers are never upgraded before the servers', () => {
  const others = { serverCount: 3, servers: { ...servers, busy: 0 }, machines: [], lacksRelease };
  expect(heldByOtherPools('worker', { ...REBOOT, upgrade: true }, others)).toMatch(/upgraded first/);
});

test('workers do not try a release that has halted the servers, and pass any other halt there', () => {
  const halt = { node: 'server1', config: 'new', resumedAt: '', reason: 'rolled back' };
  const others = { serverCount: 1, servers: { ...servers, busy: 0, halt }, machines: [], lacksRelease };
  const live = { ...FREE, changes: true };
  expect(heldByOtherPools('worker', live, { ...others, lacksRelease: () => true })).toMatch(/^server1, which failed/);
  expect(heldByOtherPools('worker', live, others)).toBeUndefined();
});

test.each([
  [1, 'the servers to finish'],
  [3, undefined],
])('with %i servers, one of them rebooting, workers wait for %s', (serverCount, waitingFor) => {
  expect(heldByOtherPools('worker', REBOOT, { serverCount, servers, machines: [], lacksRelease })).toBe(waitingFor);
});

test('a lone server does not reboot under a worker that is checking its own update', () => {
  const order = {
    id: '1',
    config: 'new',
    reboot: false,
    cause: '',
    requestedBy: '',
    restartedAt: '',
    resumedAt: '',
    healthTimeoutSeconds: 5,
    minHealthySeconds: 0,
  };
  const machines = [machine('worker1', { spec: { order }, status: { order, phase: 'Verifying' } })];
  expect(heldByOtherPools('master', REBOOT, { serverCount: 1, servers: undefined, machines, lacksRelease })).toMatch(
    /^worker1 /,
  );
});
