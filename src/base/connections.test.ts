import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { type ConnectionLimits, shareConnections } from './connections.ts';

type Call = (from: string, count: number, greeting?: string) => Promise<Socket[]>;

async function echo([socket]: Socket[], text = 'hello'): Promise<string> {
  socket?.write(text);
  return String(socket && (await once(socket, 'data')));
}

/** An echo server. Gives the function that opens connections to it from an address, one after another. */
async function serve(limits: ConnectionLimits): Promise<Call> {
  const server = createServer((socket) => socket.pipe(socket));
  shareConnections(server, limits, limits);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return async (localAddress, count, greeting) => {
    const sockets: Socket[] = [];
    while (sockets.length < count) {
      const socket = connect({ host: '127.0.0.1', port: (server.address() as AddressInfo).port, localAddress });
      sockets.push(socket.on('error', () => {}).resume());
      onTestFinished(() => void socket.destroy());
      await (greeting ? echo([socket], greeting) : once(server, 'connection'));
    }
    return sockets;
  };
}

function untilOpen(sockets: Socket[], count: number): Promise<void> {
  return vi.waitFor(() => expect(sockets.filter(({ destroyed }) => !destroyed)).toHaveLength(count), 5000);
}

test.each(['', 'x'])(
  'a full port makes room at the cost of the address that holds the most (sent: %j)',
  async (sent) => {
    const call = await serve({ total: 10, each: 8 });
    const early = await call('127.0.0.3', 1, sent);
    const crowd = await call('127.0.0.2', 30, sent);
    await untilOpen(crowd, 8);
    const late = await call('127.0.0.4', 3, sent);
    await untilOpen(crowd, 6);
    await untilOpen(late, 3);
    expect([await echo(early), await echo(late)]).toEqual(['hello', 'hello']);
  },
);

test('among callers of one address, idle ones give way to one that works and to a newcomer', async () => {
  const call = await serve({ total: 8, each: 8 });
  const working = await call('127.0.0.1', 1, 'a whole request');
  const idle = await call('127.0.0.1', 30, 'x');
  const silent = await call('127.0.0.1', 30);
  const late = await call('127.0.0.1', 1, 'x');
  await untilOpen(idle, 6);
  await untilOpen(silent, 7);
  expect([await echo(working), await echo(late)]).toEqual(['hello', 'hello']);
});
