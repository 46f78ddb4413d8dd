import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { waitFor } from '../../../base/retry.ts';
import { paths } from '../../../model/paths.ts';
import { isAlive, statOf } from '../vitals.ts';
import { describeAbsence, identify, sandboxOfShim } from './processes.ts';

test("a pid that has passed to another process is not the container's", async () => {
  expect(await identify(process.pid, { id: 'f'.repeat(64), sandboxId: 'e'.repeat(64) })).toBeUndefined();
  const startTicks = statOf(process.pid)?.startTicks ?? 0;
  expect(isAlive({ pid: process.pid, startTicks })).toBe(true);
  expect(isAlive({ pid: process.pid, startTicks: startTicks - 1 })).toBe(false);
});

test('a zombie is not alive', async () => {
  const parent = spawn('perl', ['-e', '$| = 1; $child = fork or exit; print $child; sleep 60']);
  onTestFinished(() => void parent.kill());
  const pid = Number((await once(parent.stdout, 'data'))[0]);
  await waitFor({ what: 'the zombie', timeout: 10_000 }, async () => describeAbsence(pid) === 'is a zombie');
  expect(isAlive({ pid, startTicks: statOf(pid)?.startTicks ?? 0 })).toBe(false);
});

test("another containerd's shims are not ours", () => {
  const shim = (address: string) => ['/bin/containerd-shim-runc-v2', '-id', 'abc', '-address', address];
  expect(sandboxOfShim(shim(paths.containerdSocket))).toBe('abc');
  expect(sandboxOfShim(shim('/run/containerd/containerd.sock'))).toBeUndefined();
});
