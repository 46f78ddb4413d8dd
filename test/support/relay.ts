// Stands between a client and a real server on loopback, and spoils what a test tells it to.
import { once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  type RequestListener,
  request,
  type Server,
  type ServerResponse,
} from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

/** `pass` sends the request on, and gives the answer, whose head it has already written. */
export type Meddler = (
  asked: IncomingMessage,
  response: ServerResponse,
  pass: () => Promise<IncomingMessage>,
) => Promise<unknown> | false;

/** Gives the port. The server ends with the test. */
export async function listenForTest(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

/** Gives the relay's URL. A request for which the meddler gives false passes as it is. */
export async function relayTo(target: string, meddle: Meddler, tls?: { key: Buffer; cert: Buffer }): Promise<string> {
  const listener: RequestListener = (asked, response) => {
    const pass = async (): Promise<IncomingMessage> => {
      const onward = request(target, { method: asked.method, path: asked.url, headers: asked.headers });
      const [answer] = await once(asked.pipe(onward), 'response');
      response.writeHead(answer.statusCode, answer.headers);
      return answer;
    };
    (meddle(asked, response, pass) || pass().then((answer) => answer.pipe(response))).catch(() => response.destroy());
  };
  const port = await listenForTest(tls ? createSecureServer(tls, listener) : createServer(listener));
  return `${tls ? 'https' : 'http'}://127.0.0.1:${port}`;
}
