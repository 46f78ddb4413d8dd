import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Labels, Node, Taint } from '../../base/clients/kubernetes-types.ts';
import { taint } from '../../model/config/values.ts';
import * as carry from './carry-plan.ts';
import { slotOf, taintText } from './configured-marks.ts';

const taints = (...texts: string[]): Taint[] => texts.map((text) => taint.parse(text));

function node(present: readonly Taint[], labels: Labels = {}): Node {
  return { metadata: { name: 'worker1', labels }, spec: { taints: [...present] } };
}

type Plan = carry.Changes & { carried: carry.Carried };

function planForHost(before: carry.Carried, wish: carry.Wish, on: Node): Plan {
  const carried = carry.planForHost(before, wish, on);
  return { carried, ...carry.changesFor(before, carried, on) };
}

function planForCluster(before: carry.Carried, given: { labels: Labels; taints: Taint[] }, on: Node): Plan {
  const carried = carry.planForCluster(before, given);
  return { carried, ...carry.changesFor(before, carried, on) };
}

test("a host's taint is added, changed and lifted, beside an operator's", () => {
  let plan: Plan = { carried: carry.NOTHING_CARRIED, labels: {}, taints: taints('theirs:NoExecute') };
  const wish = (add: string[], lift: string[]): string[] => {
    plan = planForHost(plan.carried, { add: taints(...add), lift: taints(...lift) }, node(plan.taints));
    return plan.taints.map(taintText);
  };
  expect(wish(['a=1:NoSchedule'], [])).toEqual(['theirs:NoExecute', 'a=1:NoSchedule']);
  expect(wish(['a=2:NoSchedule'], ['a=1:NoSchedule'])).toEqual(['theirs:NoExecute', 'a=2:NoSchedule']);
  expect(wish(['node.kubernetes.io/out-of-service:NoExecute'], ['a=2:NoSchedule'])).toEqual(['theirs:NoExecute']);
});

test("the cluster's restricted labels and taints come and go, and the other labels are left to the worker", () => {
  const role = 'node-role.kubernetes.io/gpu';
  const given = { labels: { [role]: '', site: 'oslo' }, taints: taints('a:NoSchedule') };
  const first = planForCluster(carry.NOTHING_CARRIED, given, node(taints('theirs:NoExecute')));
  expect([first.labels, first.taints]).toEqual([{ [role]: '' }, taints('theirs:NoExecute', 'a:NoSchedule')]);
  const second = planForCluster(first.carried, { labels: {}, taints: [] }, node(first.taints, { [role]: '', x: 'y' }));
  expect([second.labels, second.taints]).toEqual([{ [role]: null }, taints('theirs:NoExecute')]);
});

test("no wishes of a worker change a taint of the cluster's or an operator's", () => {
  const any = fc.constantFrom(
    ...['given', 'theirs', 'own'].flatMap((key) => [1, 2].map((n) => `${key}=${n}:NoSchedule`)),
  );
  const list = fc.array(any, { maxLength: 3 }).map((texts) => taints(...texts));
  const wishes = fc.array(fc.record({ add: list, lift: list }), { maxLength: 5 });
  const follow = (plan: Plan, wish: carry.Wish): Plan => planForHost(plan.carried, wish, node(plan.taints));
  const holds = fc.property(wishes, wishes, (earlier, later) => {
    const start = earlier.reduce(follow, {
      carried: carry.NOTHING_CARRIED,
      labels: {},
      taints: taints('theirs=1:NoSchedule'),
    });
    const given = planForCluster(
      start.carried,
      { labels: {}, taints: taints('given=1:NoSchedule') },
      node(start.taints),
    );
    const texts = later.reduce(follow, given).taints.map(taintText);
    expect(texts).toEqual(expect.arrayContaining(['theirs=1:NoSchedule', 'given=1:NoSchedule']));
    expect(new Set(texts.map(slotOf)).size).toBe(texts.length);
  });
  fc.assert(holds, { seed: 1, numRuns: 300 });
});
