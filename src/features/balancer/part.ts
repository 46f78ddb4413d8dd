import { loop } from '../../base/tasks.ts';
import { MINUTE } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { writeBalancerList } from './list.ts';

/** Keeps the balancer's list of servers in step with the address book. */
export async function start({ members }: NodeContext): Promise<Part> {
  const write = (): Promise<void> => writeBalancerList(members.servers);
  // Written before any task runs, so that the balancer never starts without its file. The loop reports a failure.
  await write().catch(() => {});
  return { tasks: [loop({ name: 'balancer list', interval: MINUTE, on: [members] }, write)] };
}
