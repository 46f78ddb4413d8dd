import type { Environment, SwimOptions, Timer } from '../../../src/features/gossip/swim/environment.ts';
import { Swim } from '../../../src/features/gossip/swim/swim.ts';
import type { Endpoint } from '../../../src/features/gossip/wire/endpoint.ts';
import type { Message } from '../../../src/features/gossip/wire/messages.ts';
import type { StreamMessage } from '../../../src/features/gossip/wire/stream.ts';
import { Appointment, type Owner } from './clock.ts';
import type { Network } from './network.ts';

export interface HostClock {
  /** How fast it runs: 1.05 gains a twentieth. */
  readonly rate: number;
  /** Its time of day when the simulation began. */
  readonly epoch: number;
}

/** One simulated process, running the real state machine. */
export class Host implements Environment, Owner {
  readonly name: string;
  readonly endpoint: Endpoint;
  readonly #network: Network;
  readonly #clock: HostClock;
  /** What came due during a pause, as a socket's buffer and the timer queue would hold it. */
  #backlog: Appointment[] | undefined;
  #swim: Swim | undefined;
  /** Hosts on different sides cannot reach each other. */
  side = 0;
  killedAt: number | undefined;

  constructor(network: Network, options: SwimOptions, clock: HostClock) {
    this.name = options.name;
    this.endpoint = options.endpoint;
    this.#network = network;
    this.#clock = clock;
    this.#swim = new Swim(this, options);
  }

  get swim(): Swim {
    if (!this.#swim) {
      throw new Error(`${this.name} was killed`);
    }
    return this.#swim;
  }

  get paused(): boolean {
    return this.#backlog !== undefined;
  }

  kill(): void {
    this.killedAt = this.#network.clock.now;
    this.#swim = undefined;
    this.#network.detach(this);
  }

  pause(): void {
    this.#backlog ??= [];
  }

  resume(): void {
    const backlog = this.#backlog ?? [];
    this.#backlog = undefined;
    for (const appointment of backlog) {
      this.perform(appointment);
    }
  }

  perform(appointment: Appointment): void {
    if (this.#backlog) {
      this.#backlog.push(appointment);
    } else if (this.#swim) {
      appointment.action?.();
    }
  }

  now(): number {
    return this.#network.clock.now * this.#clock.rate;
  }

  wallClock(): number {
    return this.#clock.epoch + this.now();
  }

  random(): number {
    return this.#network.random();
  }

  after(delay: number, action: () => void): Timer {
    return this.#network.clock.schedule(delay / this.#clock.rate, new Appointment(this, action));
  }

  send(to: Endpoint, messages: readonly Message[]): void {
    this.#network.send(this, to, messages);
  }

  request(to: Endpoint, message: StreamMessage, timeout: number, done: (reply: StreamMessage | Error) => void): void {
    let settled = false;
    const settle = (reply: StreamMessage | Error): void => {
      if (!settled) {
        settled = true;
        timer.cancel();
        done(reply);
      }
    };
    const timer = this.after(timeout, () => settle(TIMED_OUT));
    this.#network.request(this, to, message, settle);
  }
}

const TIMED_OUT = new Error('it did not answer');
