import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine } from '../../runtime/parts.ts';
import { diagnosePart } from './diagnosis-part.ts';
import { validationPart } from './node-report.ts';

export async function start(context: NodeContext): Promise<Part> {
  return combine(await diagnosePart(context), await validationPart(context));
}
