import type { Diagnosis } from '../../model/finding.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { handle } from '../../runtime/routes/route.ts';
import { diagnoseNode } from './live/isolated.ts';
import { diagnose, nodeReport } from './routes.ts';

export async function start(context: NodeContext): Promise<Part> {
  let running: Promise<Diagnosis> | undefined;
  return {
    handlers: [
      handle(diagnose, async () => {
        // Callers that overlap share one examination, so a sick node is never asked to run many.
        running ??= diagnoseNode().finally(() => {
          running = undefined;
        });
        return { diagnosis: await running, time: Date.now() };
      }),
      handle(nodeReport, async ({ targets }) => (await import('./node-report.ts')).reportOnNode(context, targets)),
    ],
  };
}
