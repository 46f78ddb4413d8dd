import type { Server, Socket } from 'node:net';

export interface ConnectionLimits {
  readonly total: number;
  /** For one address. */
  readonly each: number;
}

/** Node's own 511 would fill with the attempts of one caller, and the kernel would then drop those of the others. */
export const BACKLOG = 4096;

/**
 * Keeps a server within its limits without ever turning a newcomer away: room is made at the cost of the address that
 * holds the most. So no caller can shut out another, not even one that shares its address, as all do on loopback.
 */
export function shareConnections(server: Server, limits: ConnectionLimits): void {
  const byCaller = new Map<string, Set<Socket>>();
  const callers = new Map<Socket, string>();
  const forget = (socket: Socket): void => {
    const caller = callers.get(socket) ?? '';
    const held = byCaller.get(caller);
    callers.delete(socket);
    if (held?.delete(socket) && held.size === 0) {
      byCaller.delete(caller);
    }
  };
  const closeOneOf = (held: ReadonlySet<Socket>): void => {
    const socket = leastUsed(held);
    if (socket) {
      forget(socket);
      socket.destroy();
    }
  };
  server.on('connection', (socket: Socket) => {
    const caller = socket.remoteAddress ?? '';
    const held = byCaller.get(caller) ?? new Set();
    byCaller.set(caller, held.add(socket));
    callers.set(socket, caller);
    socket.once('close', () => forget(socket));
    if (held.size > limits.each) {
      closeOneOf(held);
    } else if (callers.size > limits.total) {
      closeOneOf([...byCaller.values()].reduce((most, other) => (other.size > most.size ? other : most)));
    }
  });
}

/** Of the older half, the one that has carried the fewest bytes. The newer half may not have had time to speak. */
function leastUsed(held: ReadonlySet<Socket>): Socket | undefined {
  let least: { readonly socket: Socket; readonly bytes: number } | undefined;
  let left = held.size / 2;
  for (const socket of held) {
    const bytes = socket.bytesRead + socket.bytesWritten;
    if (!least || bytes < least.bytes) {
      least = { socket, bytes };
    }
    if (bytes === 0 || --left <= 0) {
      break;
    }
  }
  return least?.socket;
}
