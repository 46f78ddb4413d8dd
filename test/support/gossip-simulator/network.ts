import type { Endpoint } from '../../../src/features/gossip/wire/endpoint.ts';
import { SEAL_OVERHEAD } from '../../../src/features/gossip/wire/envelope.ts';
import type { Message } from '../../../src/features/gossip/wire/messages.ts';
import { PART_OVERHEAD, sizeOf } from '../../../src/features/gossip/wire/size.ts';
import type { StreamMessage } from '../../../src/features/gossip/wire/stream.ts';
import { Appointment, seededRandom, VirtualClock } from './clock.ts';
import type { Host } from './host.ts';

export interface Conditions {
  /** The share of packets lost, from 0 to 1. */
  loss: number;
  duplication: number;
  /** Each packet takes a random time up to this many milliseconds, which also reorders them. */
  delay: number;
}

/** What TCP waits before it sends a lost segment again. */
const RETRANSMISSION = 200;
/** A listing has a "State" field that a rumour has not. */
const LISTING_EXTRA = 6;

function streamSize(message: StreamMessage): number {
  if (message.kind === 'pushPull') {
    return message.listings.reduce((total, { member }) => total + sizeOf(member) + LISTING_EXTRA, 30);
  }
  return message.kind === 'error' ? message.text.length : sizeOf(message);
}

/** Carries decoded messages between hosts, and counts the bytes that they would take, encrypted and uncompressed. */
export class Network {
  readonly clock: VirtualClock = new VirtualClock();
  readonly random: () => number;
  readonly conditions: Conditions = { loss: 0, duplication: 0, delay: 4 };
  readonly #hosts = new Map<string, Host>();
  bytesSent = 0;
  /** Sees every packet that is sent. */
  tap: ((from: Host, to: Endpoint, messages: readonly Message[]) => void) | undefined;

  constructor(seed: number) {
    this.random = seededRandom(seed);
  }

  attach(host: Host): void {
    this.#hosts.set(host.endpoint.host, host);
  }

  detach(host: Host): void {
    this.#hosts.delete(host.endpoint.host);
  }

  send(from: Host, to: Endpoint, messages: readonly Message[]): void {
    this.tap?.(from, to, messages);
    let bytes = SEAL_OVERHEAD;
    for (const message of messages) {
      bytes += sizeOf(message) + PART_OVERHEAD;
    }
    this.bytesSent += bytes;
    const target = this.#reach(from, to);
    if (target && this.random() >= this.conditions.loss) {
      const deliver = (): void => target.swim.onPacket(messages, from.endpoint);
      this.#carry(target, 0, deliver);
      if (this.random() < this.conditions.duplication) {
        this.#carry(target, 0, deliver);
      }
    }
  }

  request(from: Host, to: Endpoint, message: StreamMessage, onReply: (reply: StreamMessage) => void): void {
    const target = this.#reach(from, to);
    if (!target) {
      return;
    }
    this.#stream(target, message, () => {
      const reply = target.swim.onRequest(message);
      if (reply && target.side === from.side) {
        this.#stream(from, reply, () => onReply(reply));
      }
    });
  }

  #stream(target: Host, message: StreamMessage, deliver: () => void): void {
    this.bytesSent += SEAL_OVERHEAD + streamSize(message);
    let wait = 0;
    while (wait < 60_000 && this.random() < this.conditions.loss) {
      wait = wait * 2 + RETRANSMISSION;
    }
    this.#carry(target, wait, deliver);
  }

  #reach(from: Host, to: Endpoint): Host | undefined {
    const target = this.#hosts.get(to.host);
    return target?.side === from.side ? target : undefined;
  }

  #carry(target: Host, wait: number, deliver: () => void): void {
    this.clock.schedule(wait + this.random() * this.conditions.delay, new Appointment(target, deliver));
  }
}
