import type { Socket } from 'node:net';
import { succeeds } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';
import type { Bytes } from './messages.ts';

const MOST_CONNECTIONS = 128;
const UNREAD_LIMIT = 16 * MiB;

/** One end of the TCP connections that a session carries, as `ssh -L` would. */
export class Tunnel {
  readonly #sockets = new Map<number, Socket>();
  readonly #send: (message: Bytes) => Promise<void>;

  constructor(send: (message: Bytes) => Promise<void>) {
    this.#send = send;
  }

  async carry(id: number, socket: Socket): Promise<void> {
    const pass = async (): Promise<void> => {
      for await (const chunk of socket) {
        await this.#send({ kind: 'bytes', id, data: chunk.toString('base64') });
      }
    };
    if (this.#sockets.set(id, socket).size <= MOST_CONNECTIONS) {
      await succeeds(pass());
    }
    socket.destroy();
    this.#sockets.delete(id);
    await this.#send({ kind: 'bytes', id });
  }

  take({ id, data }: Bytes): void {
    const socket = this.#sockets.get(id);
    if (data === undefined) {
      socket?.end();
    } else if (socket && socket.writableLength > UNREAD_LIMIT) {
      socket.destroy();
    } else {
      socket?.write(data, 'base64');
    }
  }

  close(): void {
    for (const socket of this.#sockets.values()) {
      socket.destroy();
    }
  }
}
