import { once } from 'node:events';
import { chmod, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { MiB } from '../../base/input.ts';
import type { Task } from '../../base/tasks.ts';
import { paths } from '../../model/paths.ts';
import type { NodeContext, Part, Route } from '../context.ts';
import { answer, closeOnAbort, findRoute, turnAway } from './routing.ts';

/** The socket on which the command line reaches the daemon. It is root's alone. */
export function serveLocally(context: NodeContext, parts: readonly Part[], onListening: () => Promise<void>): Task {
  const routes: Route[] = [
    { method: 'GET', path: '/v1/status', handle: async () => context.status() },
    { method: 'POST', path: '/v1/reload', handle: () => context.reload() },
    ...parts.flatMap((part) => part.local ?? []),
  ];
  return async (signal) => {
    const server = createServer((request, response) => {
      const route = findRoute(routes, request);
      if (route) {
        void answer({ request, response, limit: 16 * MiB }, route.handle);
      } else {
        turnAway(response, 404, `the daemon on this node does not offer ${request.url}`);
      }
    });
    await rm(paths.socket, { force: true });
    // The socket is made within this call, so nobody else is ever allowed to connect.
    const mask = process.umask(0o077);
    server.listen(paths.socket);
    process.umask(mask);
    await once(server, 'listening');
    await chmod(paths.socket, 0o600);
    await onListening();
    await closeOnAbort(server, signal);
  };
}
