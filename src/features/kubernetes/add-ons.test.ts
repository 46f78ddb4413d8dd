import { expect, test, vi } from 'vitest';
import { Trigger } from '../../base/tasks.ts';
import { Problems } from '../../model/problems.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { keepAddOns } from './add-ons.ts';

vi.mock('../../runtime/events.ts');

test('a first server that leads again tells the supplier of an object that was deleted meanwhile', async () => {
  const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'coredns' } };
  const onRemade = vi.fn(async () => {});
  let spell = new AbortController();
  const apply = async (): Promise<object> => {
    spell.abort();
    return account;
  };
  const context = {
    api: { apply, find: async () => undefined },
    problems: new Problems(),
    node: { value: { registered: false } },
    cluster: { value: { epoch: 1 } },
    parts: [{ objects: { list: () => [account], onRemade } }],
  };
  const lead = keepAddOns(context as unknown as NodeContext, new Trigger());
  await lead(spell.signal);
  expect(onRemade).not.toHaveBeenCalled();
  spell = new AbortController();
  await lead(spell.signal);
  expect(onRemade).toHaveBeenCalledWith(account);
});
