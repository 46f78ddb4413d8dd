import { afterAll, beforeAll, beforeEach, describe } from 'vitest';
import { messageOf } from '../../src/base/errors.ts';
import { type LabOptions, TestLab } from './lab.ts';

export { eventually } from './eventually.ts';

/** The lab of the test file that is running. */
export const lab: TestLab = new TestLab();

/** One lab for the tests of a file: up before the first, down after the last, with its journals saved at a failure. */
export function useLab(options: LabOptions): TestLab {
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

/** Runs the tests of a `.story.ts` file on this file's lab, as the tests before them left it. That saves making a cluster. */
export function tell(name: string, load: () => Promise<unknown>): void {
  describe(name, async () => {
    await load();
  });
}
