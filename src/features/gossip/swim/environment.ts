import type { Endpoint } from '../wire/endpoint.ts';
import type { Alive, Message } from '../wire/messages.ts';
import type { MemberState, StreamMessage } from '../wire/stream.ts';

export interface Timer {
  cancel(): void;
}

/** All that the state machine knows of the world. Sockets provide one, and the simulator another. */
export interface Environment {
  /** Milliseconds on a clock that never steps. */
  now(): number;
  /** Milliseconds since 1970. It may be wrong, but it runs on while the machine is suspended. */
  wallClock(): number;
  random(): number;
  after(delay: number, action: () => void): Timer;
  send(to: Endpoint, messages: readonly Message[]): void;
  /** One exchange over TCP. `done` is called once, and never before this returns. */
  request(to: Endpoint, message: StreamMessage, timeout: number, done: (reply: StreamMessage | Error) => void): void;
}

export type MemberEvent =
  | {
      /** "join" also covers a return from the dead, and "alive" ends a suspicion. */
      readonly kind: 'join' | 'update' | MemberState;
      readonly member: Alive;
    }
  | {
      /** Two live hosts answer to one name. `member` is the one that stays listed. */
      readonly kind: 'conflict';
      readonly member: Alive;
      readonly rival: Endpoint;
    };

export interface SwimOptions {
  readonly name: string;
  readonly endpoint: Endpoint;
  readonly meta: Uint8Array;
  readonly versions: Uint8Array;
  /** The bytes of a packet that messages may fill. */
  readonly packetRoom: number;
  /** Whether a key or a label keeps other clusters' traffic out. Without one, strangers are treated with care. */
  readonly fenced: boolean;
  /** Asked before what is said of a member changes the table. */
  readonly accept?: ((member: Alive) => boolean) | undefined;
  /** Which members are checked first, and are the last to be forgotten. */
  readonly important?: ((member: Alive) => boolean) | undefined;
  readonly onEvent: (event: MemberEvent) => void;
}
