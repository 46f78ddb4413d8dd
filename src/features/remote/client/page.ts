// The status page is served by `holdfast ui` on a server. This end listens on loopback, and carries the connections there.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { shareConnections } from '../../../base/connections.ts';
import { codeOf, Failure, messageOf } from '../../../base/errors.ts';
import { SECOND } from '../../../base/time.ts';
import { interruption, print, terminalProgress } from '../../../runtime/cli/output.ts';
import { Tunnel } from '../tunnel.ts';
import { attend, harmless } from './attend.ts';
import { type Channel, Lost } from './channel.ts';
import { type Job, openFirst, reopen } from './run.ts';

/** The codes of a command that the node has ended, as it does when it shuts down. */
const STOPPED = [0, 130, 137, 143];

/** Keeps one address whichever server is behind it, until Ctrl-C. Gives the exit code. */
export async function showPage(job: Job, port: number): Promise<number> {
  const refuse = (socket: Socket): void => void socket.destroy();
  let accept = refuse;
  const listener = createServer({ noDelay: true }, (socket) => accept(socket)).listen(port, '127.0.0.1');
  shareConnections(listener, { total: 64, each: 64 });
  await once(listener, 'listening').catch((cause: unknown) => {
    const taken = new Failure(`port ${port} is taken`, { cause, fix: 'Choose another with --port.' });
    throw codeOf(cause) === 'EADDRINUSE' ? taken : cause;
  });
  const secret = randomBytes(18).toString('base64url');
  const signal = interruption();
  const { step, warn } = terminalProgress();
  let shown = false;

  const serveFrom = async (channel: Channel): Promise<number> => {
    const tunnel = new Tunnel((message) => channel.send(message));
    const stop = (): void => channel.fail(signal.reason);
    let connections = 0;
    signal.addEventListener('abort', stop);
    channel.patience = 2 * SECOND;
    void channel.send({ kind: 'order', words: ['ui', '--port=0'], files: [], secret });
    const onListening = (): void => {
      accept = (socket) => {
        const id = connections++;
        void channel.send({ kind: 'connect', id });
        void tunnel.carry(id, socket);
      };
      if (!shown) {
        print(`http://127.0.0.1:${(listener.address() as AddressInfo).port}/${secret}/`);
      }
      shown = true;
      step(`Open this address in a browser. The page comes from ${channel.node}. Ctrl-C ends it.`);
    };
    return attend(channel, {
      onBytes: (message) => tunnel.take(message),
      onLine(stream, line) {
        if (stream === 'stdout') {
          onListening();
        } else if (!line.startsWith('Open this address')) {
          process.stderr.write(`${harmless(line)}\n`);
        }
      },
    }).finally(() => {
      signal.removeEventListener('abort', stop);
      accept = refuse;
      tunnel.close();
    });
  };

  try {
    let channel = await openFirst(job);
    while (!signal.aborted) {
      const ending = await serveFrom(channel).catch((error: unknown) =>
        error instanceof Lost ? error : Promise.reject(error),
      );
      if (typeof ending === 'number' && !STOPPED.includes(ending)) {
        return ending;
      }
      warn(`${ending instanceof Lost ? messageOf(ending) : `${channel.node} ended the page`}; looking for a server`);
      channel = await reopen(job, Number.POSITIVE_INFINITY, signal);
    }
    await channel.close();
  } catch (error) {
    if (!signal.aborted) {
      throw error;
    }
  } finally {
    listener.close();
  }
  return 0;
}
