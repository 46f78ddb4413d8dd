import { expect, test } from 'vitest';
import { MINUTE } from '../../src/base/time.ts';
import { TIME_TO_COME_UP } from '../../src/features/enrolment/admission-pending.ts';
import { failAfterAdmission } from '../support/enrolment.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, blank: 3 });
const server = lab.node('server1');
const failed = lab.node('blank1');
const switchedOff = lab.node('blank2');
const broken = lab.node('blank3');

test('a join that never came up is undone, and may be run again; nodes that came up stay', {
  timeout: TIME_TO_COME_UP + 5 * MINUTE,
}, async () => {
  const token = await server.run('holdfast token create --uses 3');
  await broken.configure({ programs: { kubelet: { extraArgs: { 'no-such-flag': 1 } } } });
  const [, unfinished] = await Promise.all([
    switchedOff.run(['holdfast', 'join', token]).then(() => lab.poweroff('blank2')),
    broken.attempt(['holdfast', 'join', token]),
  ]);
  expect(unfinished.stderr).toContain('kubelet will not start');
  await failAfterAdmission(failed, token);
  expect(await lab.kubectl('get nodes --output=name')).toContain('blank1');
  await eventually(async () => expect(await server.run('holdfast events')).toContain('it never came up'), {
    timeout: TIME_TO_COME_UP + MINUTE,
    interval: 5000,
  });
  expect(await lab.kubectl('get nodes --output=name')).toBe('node/blank2\nnode/blank3\nnode/server1');
  await broken.configure({});
  await Promise.all([failed, broken].map((host) => host.run(['holdfast', 'join', token])));
  expect(await lab.kubectl('get nodes --output=name')).toContain('blank1');
});
