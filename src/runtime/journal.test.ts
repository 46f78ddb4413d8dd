import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type JournalEntry, Operation } from './journal.ts';
import type { Stored } from './stored.ts';

function inMemory(beforeWrite = (): void => {}): Stored<JournalEntry<object>> {
  let saved: JournalEntry<object> | undefined;
  return {
    read: async () => saved,
    async write(entry) {
      beforeWrite();
      saved = structuredClone(entry);
    },
    async remove() {
      saved = undefined;
    },
  };
}

test('stopped at any write or act, an operation ends with every step done, in order', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.nat(10), { maxLength: 6 }), async (stops) => {
      let left = 0;
      const acts: string[] = [];
      const tick = () => {
        if (left-- === 0) {
          throw new Error('killed');
        }
      };
      const store = inMemory(tick);
      for (const stop of [...stops, -1]) {
        left = stop;
        const run = async () => {
          const operation = (await Operation.resume(store, 'boot')) ?? (await Operation.begin(store, 'boot', {}));
          for (const step of ['a', 'b', 'c']) {
            await operation.step(step, async () => {
              tick();
              acts.push(step);
            });
          }
        };
        await run().catch((error) => expect(error.message).toBe('killed'));
      }
      expect(acts.join('')).toMatch(/^a+b+c+$/);
    }),
    { seed: 1 },
  );
});

test('another boot ID proves a reboot since a step began', async () => {
  const store = inMemory();
  await (await Operation.begin(store, 'first', {})).step('reboot', async () => {});
  expect((await Operation.resume(store, 'first'))?.rebootedSince('reboot')).toBe(false);
  expect((await Operation.resume(store, 'second'))?.rebootedSince('reboot')).toBe(true);
});
