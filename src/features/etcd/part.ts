import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine } from '../../runtime/parts.ts';
import { etcdDataPart } from './data/guarding.ts';
import { etcdSpace } from './keep-space.ts';
import { etcdMembersPart } from './members/joining.ts';

export async function start(context: NodeContext): Promise<Part> {
  const space = context.node.value.retired === undefined ? [etcdSpace(context)] : [];
  return combine(await etcdDataPart(context), await etcdMembersPart(context), ...space);
}
