import { createSocket, type Socket as DatagramSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer, isIPv6, type Server, type Socket } from 'node:net';
import { BACKLOG, shareConnections } from '../../base/connections.ts';
import { shareDatagrams } from '../../base/datagrams.ts';
import { codeOf, Failure, messageOf } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';
import { formatDuration } from '../../base/time.ts';
import { timing } from './swim/settings.ts';
import { canonicalHost, type Endpoint, formatEndpoint } from './wire/endpoint.ts';
import { type Envelope, labelHeader } from './wire/envelope.ts';
import { type DropReason, Malformed } from './wire/malformed.ts';
import type { Message } from './wire/messages.ts';
import { decodePacket, encodePacket } from './wire/packet.ts';
import { encodeStream, StreamDecoder, type StreamMessage } from './wire/stream.ts';

export interface Receiver {
  onPacket(messages: readonly Message[], origin: Endpoint): void;
  onRequest(request: StreamMessage): StreamMessage | undefined;
}

export interface Traffic {
  packetsSent: number;
  packetsReceived: number;
  bytesSent: number;
  bytesReceived: number;
  sendErrors: number;
  readonly dropped: Record<DropReason, number>;
}

const INBOUND = { total: 512, each: 128 };
const OUTBOUND_LIMIT = 128;
/** For all unfinished messages together, since they are held before their sender is known to have the key. */
const BUFFER_LIMIT = 32 * MiB;

const BIND_FIXES: Readonly<Record<string, readonly [string, string]>> = {
  EADDRINUSE: ['the port is in use', 'Stop the program that has it, or choose another port.'],
  EADDRNOTAVAIL: ['this host has no such address', '"ip address" lists those that it has.'],
  EACCES: ['permission denied', 'Choose a port above 1023, or run as root.'],
};

/** UDP and TCP on one port number. What cannot be read is counted and dropped. */
export class Transport {
  readonly traffic: Traffic = {
    packetsSent: 0,
    packetsReceived: 0,
    bytesSent: 0,
    bytesReceived: 0,
    sendErrors: 0,
    dropped: { malformed: 0, wrongLabel: 0, wrongKey: 0, badChecksum: 0, tooLarge: 0 },
  };
  readonly #bind: Endpoint;
  readonly #envelope: () => Envelope;
  readonly #udp: DatagramSocket;
  readonly #server: Server = createServer();
  readonly #inbound = new Set<Socket>();
  readonly #outbound = new Set<Socket>();
  /** The bytes of unfinished messages, for each connection. */
  readonly #held = new Map<Socket, number>();
  #receiver: Receiver | undefined;
  #buffered = 0;
  #closed = false;
  port = 0;

  constructor(bind: Endpoint, envelope: () => Envelope) {
    this.#bind = bind;
    this.#envelope = envelope;
    this.#udp = createSocket({ type: isIPv6(bind.host) ? 'udp6' : 'udp4', recvBufferSize: 2 * MiB });
    shareDatagrams(this.#udp, (packet, { address, port }) => this.#onPacket(packet, address, port));
    this.#udp.on('error', () => this.traffic.sendErrors++);
    this.#server.on('connection', (socket) => this.#onConnection(socket));
    shareConnections(this.#server, INBOUND);
    this.#server.on('error', () => this.traffic.sendErrors++);
  }

  async listen(): Promise<void> {
    const { host, port } = this.#bind;
    try {
      await once(this.#server.listen({ host, port, backlog: BACKLOG }), 'listening');
      const address = this.#server.address();
      this.port = typeof address === 'object' && address ? address.port : port;
      await once(this.#udp.bind(this.port, host), 'listening');
    } catch (cause) {
      this.close();
      const [reason, fix] = BIND_FIXES[codeOf(cause) ?? ''] ?? [messageOf(cause)];
      throw new Failure(`cannot listen for gossip on ${formatEndpoint(this.#bind)}: ${reason}`, { cause, fix });
    }
  }

  deliverTo(receiver: Receiver): void {
    this.#receiver = receiver;
  }

  close(): void {
    this.#closed = true;
    this.#receiver = undefined;
    this.#udp.close();
    this.#server.close();
    for (const socket of [...this.#inbound, ...this.#outbound]) {
      socket.destroy();
    }
  }

  send({ host, port }: Endpoint, messages: readonly Message[]): void {
    if (this.#closed || port === 0) {
      return;
    }
    const packet = encodePacket(messages, this.#envelope());
    this.traffic.packetsSent++;
    this.traffic.bytesSent += packet.length;
    const address = isIPv6(this.#bind.host) && !isIPv6(host) ? `::ffff:${host}` : host;
    // The other way round, the socket would take the address for a name and look it up.
    if (isIPv6(address) !== isIPv6(this.#bind.host)) {
      this.traffic.sendErrors++;
      return;
    }
    this.#udp.send(packet, port, address, (error) => {
      this.traffic.sendErrors += error ? 1 : 0;
    });
  }

  request(to: Endpoint, message: StreamMessage, timeout: number, done: (reply: StreamMessage | Error) => void): void {
    if (this.#closed || this.#outbound.size >= OUTBOUND_LIMIT) {
      setImmediate(done, new Error(this.#closed ? 'this member has stopped' : 'too many connections are open'));
      return;
    }
    const envelope = this.#envelope();
    const socket = connect({ host: to.host, port: to.port, noDelay: true });
    let outcome: StreamMessage | Error = new Error('it hung up; its label or key may differ');
    this.#track(socket, this.#outbound, timeout);
    socket.on('error', (error) => {
      outcome = codeOf(error) === 'ECONNREFUSED' ? new Error('nothing listens there') : error;
    });
    socket.on('close', () => done(outcome));
    socket.once('connect', () => {
      socket.write(this.#counted(Buffer.concat([labelHeader(envelope.label), encodeStream(message, envelope)])));
    });
    this.#read(socket, 'reply', (reply) => {
      outcome = reply;
      socket.destroy();
    });
  }

  #onPacket(packet: Buffer, address: string, port: number): void {
    this.traffic.packetsReceived++;
    this.traffic.bytesReceived += packet.length;
    const messages = this.#decoding(() => decodePacket(packet, this.#envelope(), this.port));
    if (!(messages instanceof Malformed)) {
      this.#receiver?.onPacket(messages, { host: canonicalHost(address), port });
    }
  }

  #onConnection(socket: Socket): void {
    this.#track(socket, this.#inbound, timing.streamTimeout);
    // A peer that resets or stalls is the failure detector's business.
    socket.on('error', () => socket.destroy());
    this.#read(socket, 'request', (request) => {
      let reply: StreamMessage | undefined;
      if (!(request instanceof Malformed)) {
        reply = this.#receiver?.onRequest(request);
      } else if (request.reason === 'wrongKey') {
        reply = { kind: 'error', text: 'the keys differ' };
      }
      if (reply) {
        socket.end(this.#counted(encodeStream(reply, this.#envelope())));
      } else {
        socket.destroy();
      }
    });
  }

  #track(socket: Socket, sockets: Set<Socket>, timeout: number): void {
    const timer = setTimeout(() => socket.destroy(new Error(`no answer within ${formatDuration(timeout)}`)), timeout);
    sockets.add(socket);
    socket.once('close', () => {
      clearTimeout(timer);
      sockets.delete(socket);
    });
  }

  /** Reads the one message that a connection carries in each direction. */
  #read(socket: Socket, direction: 'request' | 'reply', done: (message: StreamMessage | Malformed) => void): void {
    const decoder = new StreamDecoder(this.#envelope(), this.port, direction);
    const onData = (chunk: Buffer): void => {
      this.traffic.bytesReceived += chunk.length;
      this.#held.set(socket, (this.#held.get(socket) ?? 0) + chunk.length);
      this.#buffered += chunk.length;
      this.#makeRoom();
      const message = socket.destroyed ? undefined : this.#decoding(() => decoder.push(chunk));
      if (message) {
        socket.off('data', onData);
        done(message);
      }
    };
    socket.on('data', onData);
    socket.once('close', () => this.#release(socket));
  }

  /** The largest unfinished message gives way, so that one sender cannot spend the room of the others. */
  #makeRoom(): void {
    while (this.#buffered > BUFFER_LIMIT) {
      const [largest] = [...this.#held].reduce((most, other) => (other[1] > most[1] ? other : most));
      this.traffic.dropped.tooLarge++;
      this.#release(largest);
      largest.destroy(new Error('too many large messages are arriving at once'));
    }
  }

  #release(socket: Socket): void {
    this.#buffered -= this.#held.get(socket) ?? 0;
    this.#held.delete(socket);
  }

  #decoding<T>(decode: () => T): T | Malformed {
    try {
      return decode();
    } catch (error) {
      if (!(error instanceof Malformed)) {
        throw error;
      }
      this.traffic.dropped[error.reason]++;
      return error;
    }
  }

  #counted(bytes: Buffer): Buffer {
    this.traffic.bytesSent += bytes.length;
    return bytes;
  }
}
