import { expect, it } from 'vitest';
import { type MachineParts, machine } from '../../../../test/support/updates/machines.ts';
import { orderFor } from '../../../../test/support/updates/simulated-node.ts';
import { NOTHING } from '../config/render.ts';
import { Attendance } from './attendance.ts';

const order = orderFor(NOTHING, 'one');

/** Whether a node whose daemon never answers counts as silent after these states. */
async function endsSilent(...states: MachineParts[]): Promise<boolean> {
  const attendance = new Attendance(async () => false);
  let silentFor: number | undefined;
  for (const parts of states) {
    ({ silentFor } = await attendance.take(machine('a', parts)));
  }
  return silentFor !== undefined;
}

it('knows at once of a node that is not Ready, and forgets that when it is Ready again', async () => {
  expect(await endsSilent({ node: { ready: false } })).toBe(true);
  expect(await endsSilent({ node: { ready: false } }, {})).toBe(false);
});

it('remembers a Ready node that left its order unread, but not one that took it behind a firewall', async () => {
  expect(await endsSilent({ spec: { order } }, {})).toBe(true);
  const status = { order, phase: 'Done' } as const;
  expect(await endsSilent({ spec: { order } }, { spec: { order }, status }, { status })).toBe(false);
});
