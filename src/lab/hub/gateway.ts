import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { SECOND, withDeadline } from '../../base/time.ts';
import { ports } from '../../model/ports.ts';
import type { NodeState } from '../protocol.ts';

/** Carries a connection from the host's loopback to the first API server that answers. */
export async function forwardToApi(client: Socket, nodes: readonly NodeState[]): Promise<void> {
  client.on('error', () => client.destroy());
  // A blank node may have been made a server by hand.
  const candidates = nodes.filter((node) => node.role !== 'worker' && node.pid && node.link === 'connected');
  for (const { address } of candidates) {
    const server = connect({ host: address, port: ports.api, noDelay: true, keepAlive: true });
    server.on('error', () => server.destroy());
    try {
      await withDeadline({ what: 'connecting', timeout: SECOND }, (signal) => once(server, 'connect', { signal }));
    } catch {
      server.destroy();
      continue;
    }
    if (client.destroyed) {
      server.destroy();
      return;
    }
    client.on('close', () => server.destroy());
    server.on('close', () => client.end());
    client.setNoDelay().pipe(server).pipe(client);
    return;
  }
  client.destroy();
}
