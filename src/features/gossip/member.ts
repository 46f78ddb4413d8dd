import { monotonic, sleep } from '../../base/time.ts';
import type { Environment, SwimOptions } from './swim/environment.ts';
import { Swim } from './swim/swim.ts';
import { type Traffic, Transport } from './transport.ts';
import type { Endpoint } from './wire/endpoint.ts';
import type { Envelope } from './wire/envelope.ts';
import { packetRoom } from './wire/packet.ts';
import { leaveIntent } from './wire/serf.ts';

export interface MemberOptions extends Omit<SwimOptions, 'endpoint' | 'packetRoom' | 'fenced'> {
  /** Port 0 picks a free one. */
  readonly bind: Endpoint;
  /** Where others reach this member, if not at `bind`. Port 0 means the bound one. */
  readonly advertise?: Endpoint | undefined;
  /** Asked for each message, so that keys can change while the member runs. */
  readonly envelope: () => Envelope;
}

/** The state machine on real sockets and timers. */
export interface GossipMember {
  readonly swim: Swim;
  readonly traffic: Readonly<Traffic>;
  join(seed: Endpoint): Promise<void>;
  /** Tells the cluster that this member is going. */
  leave(): Promise<void>;
  close(): void;
}

/** Long enough for packets to leave the socket and be read. */
const LEAVE_LINGER = 50;

export async function startMember(options: MemberOptions): Promise<GossipMember> {
  const transport = new Transport(options.bind, options.envelope);
  await transport.listen();
  let closed = false;
  const environment: Environment = {
    now: monotonic,
    wallClock: Date.now,
    random: Math.random,
    after(delay, action) {
      // The sockets keep the process running; a timer left over after closing must not.
      const timer = setTimeout(() => closed || action(), delay).unref();
      return { cancel: () => clearTimeout(timer) };
    },
    send: (to, messages) => transport.send(to, messages),
    request: (to, message, timeout, done) => transport.request(to, message, timeout, done),
  };
  const { host, port } = options.advertise ?? options.bind;
  const { label, keys } = options.envelope();
  const swim = new Swim(environment, {
    ...options,
    endpoint: { host, port: port || transport.port },
    packetRoom: packetRoom(label),
    fenced: label !== '' || keys.length > 0,
  });
  transport.deliverTo(swim);
  return {
    swim,
    traffic: transport.traffic,
    join: (seed) => new Promise((resolve, reject) => swim.join(seed, (error) => (error ? reject(error) : resolve()))),
    async leave() {
      // Serf reports a failure first if it hears of the leave before the intent.
      swim.announce(leaveIntent(options.name, Math.floor(Date.now() / 1000)));
      await sleep(LEAVE_LINGER);
      swim.leave();
      await sleep(LEAVE_LINGER);
    },
    close() {
      closed = true;
      transport.close();
    },
  };
}
