import { SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine } from '../../runtime/parts.ts';
import { handle } from '../../runtime/routes/route.ts';
import { guardingData } from './data/guarding.ts';
import { etcdSpace } from './defragmenting.ts';
import { joiningEtcd } from './members/joining.ts';
import { localEtcd, reportOnEtcd } from './report.ts';
import { etcdReport, handOver, inQuorum } from './routes.ts';

export async function start(context: NodeContext): Promise<Part> {
  const space = context.node.value.retired === undefined ? [etcdSpace(context)] : [];
  const handlers = [
    handle(etcdReport, reportOnEtcd),
    handle(handOver, async ({ to }) => {
      await (await localEtcd(3 * SECOND)).moveLeader(to);
      return {};
    }),
    handle(inQuorum, async (_, { caller }) => {
      if (caller) {
        await (await localEtcd(3 * SECOND)).confirmQuorum();
      }
      return {};
    }),
  ];
  return combine(await guardingData(context), await joiningEtcd(context), ...space, { handlers });
}
