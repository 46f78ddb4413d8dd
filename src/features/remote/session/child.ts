import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { constants } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { Failure } from '../../../base/errors.ts';
import { SECOND, sleep } from '../../../base/time.ts';
import { ASKER_VARIABLE, type Asker } from '../../../runtime/cli/asker.ts';
import { recordEvent } from '../../../runtime/events.ts';
import { copyName, fromNode, messagesIn, type Order, type ToNode } from '../messages.ts';
import type { Spool } from '../spool.ts';
import { Tunnel } from '../tunnel.ts';

export interface Owner {
  readonly user: string;
  readonly address: string;
  readonly looksOnly: boolean;
}

export interface Child {
  take(message: ToNode): void;
  /** Ends the command, if it still runs. */
  end(): Promise<void>;
}

/** The command line to run. The asker's own cannot be held to looking, or trusted to say that it ran. */
async function programFor(folder: string, { release }: Order, asker: Asker): Promise<string> {
  if (!release) {
    // The build puts every chunk beside cli.js.
    return fileURLToPath(new URL('./cli.js', import.meta.url));
  }
  if (asker.looksOnly) {
    throw new Failure(`while the API is down, ${asker.name} may only look`);
  }
  const message = 'ran a holdfast that was sent from another machine';
  await recordEvent({ component: 'remote', action: 'sent-release', message, requestedBy: asker.name });
  mkdirSync(join(folder, 'dist'));
  for (const { name, data } of release) {
    writeFileSync(join(folder, 'dist', name), data, 'base64');
  }
  return join(folder, 'dist/cli.js');
}

export async function startChild(folder: string, order: Order, owner: Owner, outgoing: Spool): Promise<Child> {
  const asker: Asker = {
    name: `${owner.user} from ${owner.address}`,
    looksOnly: owner.looksOnly || order.looksOnly === true,
    files: Object.fromEntries(order.files.map(({ name }, index) => [copyName(index), name])),
    secret: order.secret,
  };
  for (const [index, { data }] of order.files.entries()) {
    writeFileSync(join(folder, copyName(index)), data, { encoding: 'base64', mode: 0o600 });
  }
  const env = {
    ...process.env,
    [ASKER_VARIABLE]: JSON.stringify(asker),
    FORCE_COLOR: order.colour ? '1' : undefined,
    TZ: order.timeZone,
  };
  const argv = [await programFor(folder, order, asker), ...order.words];
  const child = spawn(process.execPath, argv, { cwd: folder, env, stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
  await once(child, 'spawn');
  const [, stdout, stderr, link] = child.stdio as unknown as [null, Socket, Socket, Socket];
  const exited = once(child, 'exit') as Promise<[number | null, NodeJS.Signals]>;
  let pagePort: number | undefined;
  const passLines = async (kind: 'stdout' | 'stderr', input: Socket): Promise<void> => {
    for await (const line of createInterface({ input })) {
      if (kind === 'stdout' && order.words[0] === 'ui') {
        pagePort ??= Number(new URL(line).port);
      }
      await outgoing.add({ kind, line });
    }
  };
  const passMessages = async (): Promise<void> => {
    for await (const message of messagesIn(link, fromNode)) {
      await outgoing.add(message);
    }
  };
  // The link breaks when a command ends with a reply unread. The exit code tells the story.
  link.on('error', () => {});
  void Promise.allSettled([passLines('stdout', stdout), passLines('stderr', stderr), passMessages()]).then(async () => {
    const [code, signal] = await exited;
    await outgoing.add({ kind: 'exit', code: code ?? 128 + constants.signals[signal] });
  });
  const tunnel = new Tunnel((message) => outgoing.add(message));
  return {
    take(message) {
      if (message.kind === 'reply') {
        link.write(`${JSON.stringify(message)}\n`);
      } else if (message.kind === 'interrupt') {
        child.kill('SIGINT');
      } else if (message.kind === 'connect' && pagePort) {
        void tunnel.carry(message.id, connect({ host: '127.0.0.1', port: pagePort, noDelay: true }));
      } else if (message.kind === 'bytes') {
        tunnel.take(message);
      }
    },
    async end() {
      child.kill('SIGTERM');
      await Promise.race([exited, sleep(5 * SECOND)]);
      child.kill('SIGKILL');
    },
  };
}
