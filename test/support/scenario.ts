import { afterAll, beforeAll, beforeEach } from 'vitest';
import { messageOf } from '../../src/base/errors.ts';
import { type LabOptions, TestLab } from './lab.ts';

export { eventually } from './eventually.ts';

/** One lab for the tests of a file: up before the first, down after the last, with its journals saved at a failure. */
export function useLab(options: LabOptions): TestLab {
  const lab = new TestLab();
  const showJournals = async (label: string): Promise<void> => {
    console.error(await lab.saveJournals(label).catch(messageOf));
  };
  beforeAll(() =>
    lab.up(options).catch(async (error: unknown) => {
      await showJournals('lab-up');
      throw error;
    }),
  );
  beforeEach(({ onTestFailed, task }) => onTestFailed(() => showJournals(task.name)));
  afterAll(() => lab.down());
  return lab;
}
