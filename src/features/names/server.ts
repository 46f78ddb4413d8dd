import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, isIPv6, type Socket } from 'node:net';
import { BACKLOG, shareConnections } from '../../base/connections.ts';
import { shareDatagrams } from '../../base/datagrams.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { SECOND } from '../../base/time.ts';
import { takeTurn } from '../../base/turns.ts';
import { answerQuery, asServerFailure, isRefusal, QUERY_LIMIT } from './answer.ts';
import { framed, relayQuery, type Upstream } from './relay.ts';
import type { Zone } from './zone.ts';

const CONNECTIONS = { total: 512, each: 128 };
/** Queries that wait for another server's answer, for each caller and for all. */
const RELAYED = { total: 1024, each: 256 };
const QUERY_WAIT = 10 * SECOND;
const UNSENT_LIMIT = 64 * 1024;
/** One read from the kernel can hold thousands of queries. */
const READ_IN_A_TURN = 1024;

export interface NameCounters {
  answered: number;
  /** Packets that were not well-formed queries. */
  dropped: number;
}

export interface NameServerOptions {
  /** One address, never a wildcard: Node cannot choose the source of a UDP reply, and clients check it. */
  readonly address: string;
  readonly port: number;
  readonly zone: () => Zone;
  readonly counters: NameCounters;
  /** The servers that are asked for this caller about names outside the zone. With none, it is refused. */
  readonly relayFor: (caller: string) => readonly Upstream[];
}

/** Undefined for a packet that is not a query. */
type Respond = (packet: Buffer, transport: 'udp' | 'tcp', caller: string) => Promise<Buffer> | Buffer | undefined;

function responder({ zone, counters, relayFor }: NameServerOptions): Respond {
  const waiting = new Set<{ readonly caller: string }>();
  return (packet, transport, caller) => {
    const response = answerQuery(packet, zone(), transport);
    counters[response ? 'answered' : 'dropped']++;
    const servers = response && isRefusal(response) ? relayFor(caller) : [];
    if (!response || servers.length === 0) {
      return response;
    }
    if (waiting.size >= RELAYED.total || [...waiting].filter((each) => each.caller === caller).length >= RELAYED.each) {
      return asServerFailure(response);
    }
    const query = { caller };
    waiting.add(query);
    return relayQuery(packet, servers, transport)
      .then((answer) => answer ?? asServerFailure(response))
      .finally(() => waiting.delete(query));
  };
}

/** The zone's own answers go out at once, since a caller over TCP may already have closed its half. */
function deliver(response: Promise<Buffer> | Buffer, send: (response: Buffer) => void): void {
  if (response instanceof Promise) {
    response.then(send).catch((error: unknown) => log.warn(`name server: ${messageOf(error)}`));
  } else {
    send(response);
  }
}

/** Serves the zone over UDP and TCP. Returns the function that stops it. */
export async function serveNames(options: NameServerOptions): Promise<() => void> {
  const { address, port } = options;
  const respond = responder(options);
  const udp = createSocket(isIPv6(address) ? 'udp6' : 'udp4');
  shareDatagrams(udp, (packet, sender) => {
    // Sending to port 0 throws.
    const response = sender.port === 0 ? undefined : respond(packet, 'udp', sender.address);
    if (response) {
      deliver(response, (bytes) => udp.send(bytes, sender.port, sender.address, () => {}));
    }
  });
  const connections = new Set<Socket>();
  const tcp = createServer({ noDelay: true }, (socket) => {
    connections.add(socket);
    socket.once('close', () => connections.delete(socket));
    serveConnection(socket, respond);
  });
  shareConnections(tcp, CONNECTIONS);
  const stop = (): void => {
    udp.close();
    tcp.close();
    for (const socket of connections) {
      socket.destroy();
    }
  };
  try {
    await once(udp.bind(port, address), 'listening');
    await once(tcp.listen(port, address, BACKLOG), 'listening');
  } catch (cause) {
    stop();
    throw new Failure(`cannot serve node names on ${address} port ${port}: ${messageOf(cause)}`, { cause });
  }
  const warn = (error: Error): void => log.warn(`name server: ${error.message}`);
  udp.on('error', warn);
  tcp.on('error', warn);
  return stop;
}

function serveConnection(socket: Socket, respond: Respond): void {
  // Only a whole query extends the connection's life, so a trickle of bytes cannot hold it open.
  const patience = setTimeout(() => socket.destroy(), QUERY_WAIT);
  let pending = Buffer.alloc(0);
  socket.on('error', () => socket.destroy());
  socket.once('close', () => clearTimeout(patience));
  const answerSome = (): void => {
    // Without a size, an empty read lets the socket fill again, or end.
    const chunk: Buffer | null = socket.read(Math.min(socket.readableLength, READ_IN_A_TURN) || undefined);
    pending = chunk ? Buffer.concat([pending, chunk]) : pending;
    while (pending.length >= 2) {
      const length = pending.readUInt16BE(0);
      if (length <= QUERY_LIMIT && pending.length < 2 + length) {
        break;
      }
      const query = length > QUERY_LIMIT ? Buffer.alloc(0) : pending.subarray(2, 2 + length);
      const response = respond(query, 'tcp', socket.remoteAddress ?? '');
      if (response === undefined || socket.writableLength > UNSENT_LIMIT) {
        socket.destroy();
        return;
      }
      deliver(response, (bytes) => socket.write(framed(bytes)));
      pending = pending.subarray(2 + length);
      patience.refresh();
    }
    if (chunk) {
      takeTurn(socket, answerSome);
    }
  };
  socket.on('readable', () => takeTurn(socket, answerSome));
  // The first bytes have come already.
  takeTurn(socket, answerSome);
}
