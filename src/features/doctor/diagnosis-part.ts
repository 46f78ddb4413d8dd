import type { Diagnosis } from '../../model/finding.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import type { NodeAnswer } from './live/cluster.ts';
import { diagnoseNode } from './live/isolated.ts';

export async function diagnosePart(_context: NodeContext): Promise<Part> {
  let running: Promise<Diagnosis> | undefined;
  const handle = async (): Promise<NodeAnswer> => {
    // Callers that overlap share one examination, so a sick node is never asked to run many.
    running ??= diagnoseNode().finally(() => {
      running = undefined;
    });
    return { diagnosis: await running, time: Date.now() };
  };
  // The answer quotes the node's logs, which one worker has no business reading of another.
  return { peer: [{ method: 'GET', path: '/v1/doctor', allow: 'servers', handle }] };
}
