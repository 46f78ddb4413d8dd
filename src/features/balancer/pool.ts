import type { Socket } from 'node:net';
import { log } from '../../base/log.ts';
import { loop, Trigger } from '../../base/tasks.ts';
import { monotonic, SECOND } from '../../base/time.ts';
import { Prober } from './probe.ts';
import type { ApiServer, BalancerSettings, ProbeCredentials } from './settings.ts';
import type { BalancerState } from './state.ts';
import {
  choose,
  type Health,
  type Outcome,
  observe,
  overtake,
  probePause,
  READ_GRACE,
  shouldEvict,
  UNPROBED,
} from './verdict.ts';

/** Between probes of a server that owes a read, which it does for a few seconds at most. */
const SUSPECT_PAUSE = 250;
/** A server that sends nothing for this long after a client has written to it is probed out of turn. */
const UNANSWERED_LIMIT = 100;

export class Backend {
  readonly server: ApiServer;
  readonly prober: Prober;
  /** The clients that are connected, or being connected, to this server. */
  readonly clients: Set<Socket> = new Set();
  /** The server's end, for each client that is still being connected. */
  readonly dials: Map<Socket, Socket> = new Map();
  readonly probeNow: Trigger = new Trigger();
  readonly removal: AbortController = new AbortController();
  health: Health = UNPROBED;
  evicted = 0;
  #unanswered: NodeJS.Timeout | undefined;
  #hastenedAt = Number.NEGATIVE_INFINITY;

  constructor(server: ApiServer) {
    this.server = server;
    this.prober = new Prober(server);
  }

  get load(): number {
    return this.clients.size;
  }

  /** Silence towards a client proves nothing, since not all that it sends is a question. It only starts a probe early. */
  noteSent(): void {
    this.#unanswered ??= setTimeout(() => {
      this.#unanswered = undefined;
      // A server that is merely slow must not be given much more to do.
      if (this.health.condition === 'ready' && monotonic() - this.#hastenedAt >= SECOND) {
        this.#hastenedAt = monotonic();
        this.probeNow.fire();
      }
    }, UNANSWERED_LIMIT).unref();
  }

  noteHeard(): void {
    clearTimeout(this.#unanswered);
    this.#unanswered = undefined;
  }

  evict(why: string): void {
    if (this.clients.size > 0) {
      log.warn(`closing ${this.clients.size} connections to ${this.server.name}: ${why}`);
    }
    this.evicted += this.clients.size;
    for (const client of this.clients) {
      // A client that has not got through yet has lost nothing, and goes on to the next server.
      (this.dials.get(client) ?? client).destroy();
    }
    this.clients.clear();
  }
}

/** The API servers, each with its own loop of probes. */
export class Pool {
  readonly #backends = new Map<string, Backend>();
  #credentials: ProbeCredentials;
  #lastReadyAt = monotonic();

  constructor(settings: BalancerSettings) {
    this.#credentials = settings;
    this.follow(settings);
  }

  follow(settings: BalancerSettings): void {
    this.#credentials = settings;
    const wanted = new Map(settings.servers.map((server) => [keyOf(server), server]));
    for (const key of this.#backends.keys()) {
      if (!wanted.has(key)) {
        this.#remove(key, 'it has left the list or changed its address');
      }
    }
    for (const [key, server] of wanted) {
      if (!this.#backends.has(key)) {
        const backend = new Backend(server);
        this.#backends.set(key, backend);
        void this.#keepProbing(backend);
      }
    }
  }

  close(): void {
    for (const key of this.#backends.keys()) {
      this.#remove(key, 'the balancer is stopping');
    }
  }

  /** The best server that a connection has not tried yet. Failed servers come last, but they do come. */
  next(tried: readonly Backend[]): Backend | undefined {
    return choose([...this.#backends.values()].filter((backend) => !tried.includes(backend)));
  }

  state(): BalancerState {
    const servers = [...this.#backends.values()].map(({ server, health, load, evicted }) => ({
      ...server,
      condition: health.condition,
      reason: health.reason,
      connections: load,
      evicted,
    }));
    const anyReady = servers.some(({ condition }) => condition === 'ready');
    return { format: 1, servers, noneReadyFor: anyReady ? undefined : monotonic() - this.#lastReadyAt };
  }

  #remove(key: string, why: string): void {
    const backend = this.#backends.get(key);
    this.#backends.delete(key);
    backend?.removal.abort();
    backend?.evict(why);
  }

  async #keepProbing(backend: Backend): Promise<void> {
    const options = { name: `probing ${backend.server.name}`, interval: probePause(undefined), on: [backend.probeNow] };
    await loop(options, async (signal) => {
      const startedAt = monotonic();
      const record = (outcome: Outcome): void => {
        if (!signal.aborted) {
          this.#record(backend, observe(backend.health, outcome, startedAt, monotonic()));
        }
      };
      record(await backend.prober.probe(this.#credentials, record));
      const anyReady = [...this.#backends.values()].some(({ health }) => health.condition === 'ready');
      if (anyReady) {
        this.#lastReadyAt = monotonic();
      }
      if (backend.health.owedRead) {
        return SUSPECT_PAUSE;
      }
      return probePause(anyReady ? undefined : monotonic() - this.#lastReadyAt);
    })(backend.removal.signal);
    backend.prober.close();
  }

  #record(backend: Backend, health: Health): void {
    const before = backend.health.condition;
    backend.health = health;
    if (health.condition !== before) {
      const { name, address } = backend.server;
      log.info(`${name} (${address}) is ${health.condition}${health.reason ? `: ${health.reason}` : ''}`);
      // Fresh word from the others shows whether the change is this server's alone.
      for (const other of this.#othersThan(backend)) {
        other.probeNow.fire();
      }
      if (before !== 'unknown' && this.#backends.size > 1) {
        for (const each of this.#backends.values()) {
          void this.#askForRead(each);
        }
      }
    }
    this.#evictFailed();
  }

  /** Reads are made only when a condition changes, so in a quiet cluster they cost etcd nothing. */
  async #askForRead(backend: Backend): Promise<void> {
    if (backend.health.owedRead || backend.health.condition === 'unreachable') {
      return;
    }
    backend.health = { ...backend.health, owedRead: { overtakenAt: undefined } };
    const served = await backend.prober.read();
    backend.health = { ...backend.health, owedRead: undefined };
    if (served) {
      for (const other of this.#othersThan(backend)) {
        other.health = overtake(other.health, monotonic());
      }
      // A timer can fire a moment early.
      setTimeout(() => this.#evictFailed(), READ_GRACE + 10).unref();
    }
    this.#evictFailed();
  }

  #evictFailed(): void {
    for (const backend of this.#backends.values()) {
      const others = this.#othersThan(backend).map(({ health }) => health);
      if (shouldEvict(backend.health, others, monotonic())) {
        backend.evict(backend.health.reason ?? backend.health.condition);
      }
    }
  }

  #othersThan(backend: Backend): Backend[] {
    return [...this.#backends.values()].filter((other) => other !== backend);
  }
}

function keyOf({ name, address, port }: ApiServer): string {
  return `${name} ${address} ${port}`;
}
