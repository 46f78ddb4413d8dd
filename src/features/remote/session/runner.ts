// The process behind one session. It runs the command line as its child, and holds the output until the asker has it.
import { createServer } from 'node:http';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { BadInput, messageOf } from '../../../base/errors.ts';
import { MiB } from '../../../base/input.ts';
import { MINUTE, SECOND, sleep } from '../../../base/time.ts';
import { Refusal } from '../../../runtime/routes/call.ts';
import { handle } from '../../../runtime/routes/route.ts';
import { answer, ROOT } from '../../../runtime/routes/routing.ts';
import { messagesIn, toNode } from '../messages.ts';
import { nodeStep } from '../routes.ts';
import { Spool } from '../spool.ts';
import { type Child, type Owner, startChild } from './child.ts';

/** A read with nothing to give is answered after this long, so that each end knows that the other is there. */
const HOLD = SECOND;
const UNHEARD_LIMIT = MINUTE;

/** Returns when the asker has left, or has not been heard for a minute. */
export async function runSession(folder: string): Promise<void> {
  const [incoming, outgoing] = [new PassThrough(), new Spool()];
  const unheard = setTimeout(() => incoming.end(), UNHEARD_LIMIT);
  // The asker may never have learnt of this session, which takes up one of the node's places.
  setTimeout(() => owner ?? incoming.end(), 15 * SECOND);
  let owner: Owner | undefined;
  let received = 0;
  const handler = handle(nodeStep, async ({ admin, step }) => {
    if (owner && owner.user !== admin.user) {
      throw new Refusal("this is another user's command");
    }
    owner = admin;
    unheard.refresh();
    if (step.do === 'read') {
      const first = await outgoing.from(step.offset, AbortSignal.timeout(HOLD));
      // Lines come in bursts, and each request costs a daemon or two.
      const piece =
        first.length > 0 && first.length < 4096
          ? await sleep(10).then(() => outgoing.from(step.offset, AbortSignal.abort()))
          : first;
      return { data: piece.toString('base64') };
    }
    if (step.do === 'open' || step.offset > received) {
      throw new BadInput('the request is out of order');
    }
    // A piece comes again if its answer was lost.
    const fresh = Buffer.from(step.data, 'base64').subarray(received - step.offset);
    received += fresh.length;
    incoming.write(fresh);
    return {};
  });
  const server = createServer((request, response) => void answer({ request, response, limit: MiB }, handler, ROOT));
  server.listen(join(folder, 'socket'));

  let ordered = false;
  let child: Child | undefined;
  try {
    for await (const message of messagesIn(incoming, toNode)) {
      if (message.kind === 'leave') {
        break;
      }
      if (message.kind === 'order' && owner && !ordered) {
        ordered = true;
        child = await startChild(folder, message, owner, outgoing).catch(async (error: unknown) => {
          await outgoing.add({ kind: 'stderr', line: `error: ${messageOf(error)}` });
          await outgoing.add({ kind: 'exit', code: 1 });
          return undefined;
        });
      } else {
        child?.take(message);
      }
    }
  } finally {
    await child?.end();
  }
}
