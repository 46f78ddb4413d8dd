import { expect, test } from 'vitest';
import { failingLoops, loop } from '../../base/tasks.ts';
import { SECOND } from '../../base/time.ts';
import { apiUnreachable, HoldOff, judgeAppArmor, judgeLoops, judgeOwnNode, judgeRoom } from './standing.ts';

test('a complaint counts once it has lasted, and is over at the first good look', () => {
  const [holdOff, complaint] = [new HoldOff(8), apiUnreachable('no answer')];
  const looks = [complaint, complaint, undefined, complaint, complaint, complaint, undefined];
  const raised = looks.map((look, index) => holdOff.pass(look, index * 5) !== undefined);
  expect(raised).toEqual([false, false, false, false, false, true, false]);
  holdOff.expire();
  expect(holdOff.pass(complaint, 40)).toBe(complaint);
});

test('NotReady is a fault, but only a warning while the kubelet has just started', () => {
  const message = 'container runtime network not ready';
  const node = {
    metadata: { name: 'a' },
    status: { conditions: [{ type: 'Ready', status: 'False', message }] },
  } as const;
  const judged = (kubeletAge: number | undefined, hasOwnNetwork = true) =>
    judgeOwnNode({ name: 'a', node, hasOwnNetwork, kubeletAge })['node-not-ready'];
  expect([SECOND, 60 * SECOND, undefined].map((age) => judged(age)?.severity)).toEqual(['warning', 'fault', 'fault']);
  const conditions = [{ type: 'Ready', status: 'False', lastTransitionTime: '2020-01-01T00:00:00Z' }] as const;
  const longUnready = { name: 'a', node: { ...node, status: { conditions } }, hasOwnNetwork: true, kubeletAge: 0 };
  expect(judgeOwnNode(longUnready)['node-not-ready']?.severity).toBe('fault');
  expect(judged(SECOND, false)).toMatchObject({ severity: 'fault', fix: expect.stringContaining('install a CNI') });
  expect(judgeOwnNode({ name: 'a', node: undefined, hasOwnNetwork: true, kubeletAge: 0 })).toEqual({
    'node-missing': expect.objectContaining({ severity: 'fault' }),
  });
});

test('a loop is listed from its first failed pass to its next good one', async () => {
  const stop = new AbortController();
  const listed: string[][] = [];
  await loop({ name: 'job', interval: 1 }, async () => {
    listed.push(failingLoops().map(({ name, message }) => `${name}: ${message}`));
    if (listed.length === 1) {
      throw new Error('no');
    }
    if (listed.length === 3) {
      stop.abort();
    }
  })(stop.signal);
  expect(listed).toEqual([[], ['job: no'], []]);
});

test('a loop is a fault only while it has been failing for long', () => {
  const at = (latest: number, now: number) =>
    judgeLoops([{ name: 'job', since: 0, latest: latest * SECOND, message: 'no' }], now * SECOND)?.message;
  expect([at(10, 50), at(50, 50), at(50, 200)]).toEqual([undefined, expect.stringContaining('"job"'), undefined]);
});

test('a file system is full without blocks or inodes, unless it counts none', () => {
  const room = { path: '/tmp', blocks: 1000, bfree: 500, bsize: 4096, files: 10, ffree: 5 };
  const changes = [{}, { bfree: 0 }, { ffree: 0 }, { blocks: 0, bfree: 0, files: 0, ffree: 0 }];
  expect(changes.map((change) => judgeRoom([{ ...room, ...change }]) !== undefined)).toEqual([
    false,
    true,
    true,
    false,
  ]);
});

test('AppArmor counts as off until the parser is there and containerd is told to use it', () => {
  expect(judgeAppArmor(false, 'disable_apparmor = true\n')?.message).toContain('apparmor_parser is not installed');
  expect(judgeAppArmor(true, '[cri]\ndisable_apparmor = true\n')?.message).toContain('disable_apparmor');
  expect(judgeAppArmor(true, '[cri]\ndisable_apparmor = false\n')).toBeUndefined();
});
