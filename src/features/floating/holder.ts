// Runs the election against the real link.
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv4 } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { defaultRouters, offeredAddresses } from '../../base/addresses.ts';
import { shareDatagrams } from '../../base/datagrams.ts';
import { readIfExists } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { loop, Trigger, type Watched } from '../../base/tasks.ts';
import { MINUTE, monotonic, SECOND } from '../../base/time.ts';
import { ports } from '../../model/ports.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Claim, Standing } from './claim.ts';
import { type Acts, Election } from './election.ts';
import { HeartbeatReader, seal } from './heartbeats.ts';
import { Kernel } from './kernel.ts';
import { type Surroundings, surroundingsOf } from './surroundings.ts';

const SURVEY_INTERVAL = 5 * SECOND;
const NO_ACTS: Acts = { announce: [], renew: [], release: [], seek: [], ask: [] };

function record(action: string, message: string): Promise<void> {
  return recordEvent({ component: 'floating', action, message, requestedBy: 'holdfast' });
}

export class Holder {
  readonly #context: NodeContext;
  readonly #claims: Watched<readonly Claim[]>;
  readonly #election: Election;
  readonly #reader = new HeartbeatReader();
  readonly #freed = new Trigger();
  #socket: Socket | undefined;
  #kernel: Kernel | undefined;
  #survey: { claims: readonly Claim[]; at: number; found: Surroundings; changed: boolean } | undefined;
  /** Who was told of an address at the last step, and so must hear that it is free. */
  #listeners: readonly string[] = [];

  /** `claims` are those for which this node is a fit candidate. */
  constructor(context: NodeContext, claims: Watched<readonly Claim[]>) {
    this.#context = context;
    this.#claims = claims;
    this.#election = new Election(context.node.value.name);
  }

  standing(address: string): Standing {
    const { claims = [], found } = this.#survey ?? {};
    const isThis = (each: { readonly address: string }): boolean => each.address === address;
    const offLink = claims.some(isThis) && !found?.seats.some(isThis);
    return offLink ? { is: 'off-link' } : this.#election.standing(address, monotonic());
  }

  async run(signal: AbortSignal): Promise<void> {
    await loop({ name: 'floating addresses', interval: MINUTE, on: [this.#claims, this.#freed] }, () =>
      this.#pass().catch((error: unknown) => {
        this.#close();
        throw error;
      }),
    )(signal);
    await this.#leave().finally(() => this.#close());
  }

  /** A daemon that stops hands its eager addresses over. It leaves the others to run out, so that they outlast a restart. */
  async #leave(): Promise<void> {
    const [{ holds }, found] = [this.#election.heartbeat, this.#survey?.found];
    if (!found || holds.length === 0) {
      return;
    }
    // systemd has signalled the running "ip" along with the daemon.
    this.#kernel?.close();
    this.#kernel = new Kernel(() => {});
    const { held } = await this.#kernel.look(found);
    const seats = found.seats.filter(({ address }) => holds.includes(address) && held.has(address));
    const release = seats.filter(({ eager }) => eager).map(({ address }) => address);
    const renew = seats.filter(({ eager }) => !eager).map(({ address }) => address);
    await this.#kernel.act({ ...NO_ACTS, renew, release });
    // What was only sent would be lost if this process ended first.
    await this.#kernel.look(found);
    this.#tell(found, renew);
    const told = release.map((each) =>
      record('address-released', `this node let go of ${each}, because its daemon stops`),
    );
    await Promise.all([...told, setImmediate()]);
  }

  async #pass(): Promise<number> {
    const survey = await this.#surveyed();
    const { seats, witnesses } = survey.found;
    if (monotonic() >= this.#election.dueAt(survey.changed)) {
      this.#socket ??= await this.#listen();
      this.#kernel ??= new Kernel((address) => this.#send(Buffer.alloc(0), address));
      const before = this.#election.heartbeat.holds;
      const acts = this.#election.step({ seats, witnesses, ...(await this.#kernel.look(survey.found)) }, monotonic());
      await this.#kernel.act(acts);
      survey.changed = false;
      this.#tell(survey.found);
      this.#record(before, survey.found);
    }
    if (survey.claims.length === 0 && !survey.changed) {
      // The last heartbeat leaves on the next turn.
      await setImmediate();
      this.#close();
      return MINUTE;
    }
    return Math.max(1, Math.ceil(Math.min(this.#election.dueAt(survey.changed) - monotonic(), SURVEY_INTERVAL)));
  }

  async #surveyed(): Promise<{ claims: readonly Claim[]; found: Surroundings; changed: boolean }> {
    const { node, cluster, members } = this.#context;
    const [claims, last, at] = [this.#claims.value, this.#survey, monotonic()];
    if (last?.claims === claims && (claims.length === 0 || at - last.at < SURVEY_INTERVAL)) {
      return last;
    }
    const own = await Promise.all(
      offeredAddresses(cluster.value)
        .filter(({ address }) => isIPv4(address))
        .map(async (each) => ({
          ...each,
          mac: ((await readIfExists(`/sys/class/net/${each.link}/address`)) ?? '').trim(),
        })),
    );
    const found = surroundingsOf(claims, {
      name: node.value.name,
      own,
      routers: await defaultRouters(),
      members: members.list,
    });
    const changed = last?.changed !== false || JSON.stringify(found.seats) !== JSON.stringify(last.found.seats);
    this.#survey = { claims, at, found, changed };
    return this.#survey;
  }

  async #listen(): Promise<Socket> {
    const socket = createSocket('udp4');
    shareDatagrams(socket, (packet) => {
      const heartbeat = this.#reader.open(packet, this.#context.cluster.value.gossipKeys, Date.now());
      const isPeer = heartbeat && heartbeat.from !== this.#context.node.value.name;
      if (isPeer && this.#context.members.find(heartbeat.from) && this.#election.hear(heartbeat, monotonic())) {
        this.#freed.fire();
      }
    });
    await once(socket.bind(ports.floating), 'listening').catch((error: unknown) => {
      socket.close();
      throw error;
    });
    // Unheard, it would end the daemon.
    return socket.on('error', (error) => log.warn(`floating addresses: ${error.message}`));
  }

  /** A datagram that cannot be sent is one more that is lost. */
  #send(packet: Buffer, address: string): void {
    this.#socket?.send(packet, ports.floating, address, () => {});
  }

  #tell({ seats }: Surroundings, holds = this.#election.heartbeat.holds): void {
    const { node, cluster, members } = this.#context;
    const heartbeat = { ...this.#election.heartbeat, holds };
    const listeners = seats.filter(({ address }) => heartbeat.holds.includes(address)).flatMap((s) => s.candidates);
    const names = new Set([...listeners, ...this.#listeners]);
    this.#listeners = listeners;
    names.delete(node.value.name);
    if (names.size > 0) {
      const packet = seal(heartbeat, cluster.value.gossipKeys, Date.now());
      const addresses = [...names].map((name) => members.find(name)?.address ?? '').filter((each) => isIPv4(each));
      for (const address of addresses) {
        this.#send(packet, address);
      }
    }
  }

  /** Not waited for, since a slow disk must not cost an address. */
  #record(before: readonly string[], { seats }: Surroundings): void {
    const { holds } = this.#election.heartbeat;
    for (const address of holds.filter((each) => !before.includes(each))) {
      void record('address-held', `this node holds ${address}, for which no other host answers`);
    }
    for (const address of before.filter((each) => !holds.includes(each))) {
      const why = seats.some((seat) => seat.address === address)
        ? 'it was cut off, its daemon stood still, or another host has the address'
        : 'it is no longer a candidate, or cannot serve it';
      void record('address-released', `this node let go of ${address}, because ${why}`);
    }
  }

  #close(): void {
    this.#kernel?.close();
    this.#socket?.close();
    this.#kernel = undefined;
    this.#socket = undefined;
  }
}
