import { expect, onTestFinished, test, vi } from 'vitest';
import { failingLoops, Trigger, untilAborted, Watched } from '../../base/tasks.ts';
import type { Program, ProgramName } from '../../model/program.ts';
import type { Maintenance } from './maintenance.ts';
import { Supervisor } from './supervisor.ts';
import { writeProgram } from './units.ts';

vi.mock('../../base/files.ts');
vi.mock('../../base/watch-folder.ts', () => ({ watchFolder: () => () => {} }));
vi.mock('./units.ts', () => ({
  fingerprintOf: () => 'same',
  writeProgram: vi.fn(),
  reloadIfStale: vi.fn(),
  removeOtherPrograms: vi.fn(),
}));
vi.mock('./keeper.ts', () => ({
  Keeper: class {
    readonly name: ProgramName;
    readonly wake = new Trigger();
    readonly run = untilAborted;

    constructor(name: ProgramName) {
      this.name = name;
    }
  },
}));

test("files that cannot be written fail the programs' loop, for as long as their program is wanted", async () => {
  vi.mocked(writeProgram).mockImplementation(async ({ name }) =>
    name === 'kube-proxy' ? Promise.reject(new Error('read-only file system')) : ['a file'],
  );
  const named = (...names: ProgramName[]): Program[] => names.map((name) => ({ name }) as Program);
  const programs = new Watched<readonly Program[]>(named('kubelet', 'kube-proxy'));
  const stop = new AbortController();
  const done = new Supervisor(programs, new Watched<Maintenance | undefined>(undefined), () => '').run(stop.signal);
  onTestFinished(() => {
    stop.abort();
    return done;
  });
  const failures = (): string[] => failingLoops().map(({ message }) => message);

  await expect.poll(failures).toEqual(['kube-proxy: its files cannot be written: read-only file system']);
  programs.set(named('kubelet'));
  await expect.poll(failures).toEqual([]);
});
