// Node reads 32 datagrams from each socket in one turn of the event loop, and a remedy takes hundreds of turns.
import type { RemoteInfo, Socket } from 'node:dgram';
import { MiB } from './input.ts';
import { monotonic } from './time.ts';

/** In milliseconds, for all ports together. */
const SHIFT = 10;
const REST = 20;
/** For datagrams that wait, in bytes. It is divided among their senders, so a newcomer finds room. */
const ROOM = { total: 2 * MiB, each: MiB / 4 };
/** What a datagram costs beyond its bytes. */
const OVERHEAD = 512;

interface Queue {
  readonly datagrams: { readonly size: number; readonly work: () => void }[];
  size: number;
}

const waiting = new Map<string, Queue>();
let sockets = 0;
let shift = { began: 0, worked: 0 };
let isResting = false;

/**
 * Hands over each datagram as it comes, until that takes a third of the time. Then the senders take turns, and what one
 * sends beyond its room is dropped unread.
 */
export function shareDatagrams(socket: Socket, receive: (packet: Buffer, sender: RemoteInfo) => void): void {
  const id = sockets++;
  let isOpen = true;
  socket.once('close', () => {
    isOpen = false;
  });
  socket.on('message', (packet, sender) => {
    const key = `${sender.address} ${id}`;
    const queue = waiting.get(key) ?? { datagrams: [], size: 0 };
    const size = packet.length + OVERHEAD;
    if (queue.size + size <= Math.min(ROOM.each, ROOM.total / (waiting.size + 1))) {
      queue.size += size;
      queue.datagrams.push({ size, work: () => isOpen && receive(packet, sender) });
      waiting.set(key, queue);
    }
    if (!isResting) {
      workOff();
    }
  });
}

function workOff(): void {
  isResting = false;
  if (monotonic() - shift.began >= SHIFT + REST) {
    shift = { began: monotonic(), worked: 0 };
  }
  // A sender that is put back comes up again, after the others.
  for (const [key, queue] of waiting) {
    if (shift.worked >= SHIFT) {
      isResting = true;
      shift = { began: Number.NEGATIVE_INFINITY, worked: 0 };
      setTimeout(workOff, REST);
      return;
    }
    const next = queue.datagrams.shift();
    queue.size -= next?.size ?? 0;
    waiting.delete(key);
    if (queue.datagrams.length > 0) {
      waiting.set(key, queue);
    }
    const began = monotonic();
    next?.work();
    shift.worked += monotonic() - began;
  }
}
