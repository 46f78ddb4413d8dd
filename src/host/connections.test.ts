import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { type ConnectionLimits, shareConnections } from './connections.ts';

/** An echo server. Gives the function that connects to it from an address, and returns once it has accepted. */
async function serve(limits: ConnectionLimits): Promise<(from: string, count?: number) => Promise<Socket[]>> {
  const server = createServer((socket) => socket.on('error', () => {}).pipe(socket));
  shareConnections(server, limits);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return async (localAddress, count = 1) => {
    const sockets: Socket[] = [];
    while (sockets.length < count) {
      const socket = connect({ host: '127.0.0.1', port: (server.address() as AddressInfo).port, localAddress });
      sockets.push(socket.on('error', () => {}).resume());
      onTestFinished(() => void socket.destroy());
      await once(server, 'connection');
    }
    return sockets;
  };
}

async function echo([socket]: Socket[]): Promise<string> {
  socket?.write('hello');
  return String(socket && (await once(socket, 'data')));
}

const countOpen = (sockets: Socket[]): number => sockets.filter(({ destroyed }) => !destroyed).length;

test('a full port makes room at the cost of the address that holds the most', async () => {
  const call = await serve({ total: 10, each: 8 });
  const early = await call('127.0.0.3');
  const crowd = await call('127.0.0.2', 30);
  await vi.waitFor(() => expect(countOpen(crowd)).toBe(8), 10_000);
  const late = await call('127.0.0.4', 3);
  await vi.waitFor(() => expect(countOpen(crowd)).toBe(6), 10_000);
  expect([await echo(early), await echo(late), countOpen(late)]).toEqual(['hello', 'hello', 3]);
});

test('among callers of one address, those that are silent give way to one that works and to a newcomer', async () => {
  const call = await serve({ total: 8, each: 8 });
  const working = await call('127.0.0.1');
  await echo(working);
  const crowd = await call('127.0.0.1', 30);
  const late = await call('127.0.0.1');
  await vi.waitFor(() => expect(countOpen(crowd)).toBe(6), 10_000);
  expect([await echo(working), await echo(late)]).toEqual(['hello', 'hello']);
});
