import { readFile } from 'node:fs/promises';
import { log } from '../../../base/log.ts';
import { loop, type Task, Trigger } from '../../../base/tasks.ts';
import { compareText } from '../../../base/text.ts';
import { MINUTE } from '../../../base/time.ts';
import { ports } from '../../../model/ports.ts';
import { recordEvent } from '../../../runtime/events.ts';
import { pkiFiles } from '../../../runtime/pki/files.ts';
import { type GossipMember, startMember } from '../member.ts';
import type { MemberRow } from '../routes.ts';
import { dialSeeds } from '../seeds.ts';
import type { MemberEvent } from '../swim/environment.ts';
import { canonicalHost, type Endpoint, parseEndpoint } from '../wire/endpoint.ts';
import type { Envelope } from '../wire/envelope.ts';
import type { Alive } from '../wire/messages.ts';
import { VERSIONS } from '../wire/serf.ts';
import { absenceNotes } from './absences.ts';
import { readClaim, signClaim } from './claim.ts';
import type { ClusterNode } from './node.ts';
import { isCredible } from './trust.ts';

/** Of the workers in the address book, how many are dialled while no member at all is known. */
const WORKER_SEEDS = 16;

export function gossipEndpoint(address: string): Endpoint {
  return { host: canonicalHost(address), port: ports.gossip };
}

/** This node's gossip member, kept running at the node's present address. It fires when membership changes. */
export class Presence extends Trigger {
  readonly #context: ClusterNode;
  readonly #noteAbsence = absenceNotes(recordEvent);
  #envelope: Envelope & { readonly source?: readonly string[] } = { label: '', keys: [] };
  #running: { readonly identity: string; readonly member: GossipMember; stop(): Promise<void> } | undefined;

  constructor(context: ClusterNode) {
    super();
    this.#context = context;
  }

  get member(): GossipMember | undefined {
    return this.#running?.member;
  }

  /** The entry of another member that is alive or suspect. */
  living(name: string): Alive | undefined {
    return this.member?.swim.view.members.get(name);
  }

  /** Every node in the address book, and any other member that is alive. A node never heard from counts as dead. */
  rows(): MemberRow[] {
    const { members } = this.#context;
    const rows = new Map<string, MemberRow>();
    for (const { name, address, role } of members.list) {
      rows.set(name, { name, address, role, state: 'dead' });
    }
    for (const { member, state } of this.member?.swim.list() ?? []) {
      const { name, endpoint } = member;
      const known = rows.get(name);
      if (known || state === 'alive' || state === 'suspect') {
        rows.set(name, { name, address: known?.address ?? endpoint.host, role: known?.role ?? 'unknown', state });
      }
    }
    return [...rows.values()].sort((one, other) => compareText(one.name, other.name));
  }

  /** Stopping is not leaving: a daemon that restarts is back before anybody buries it. */
  readonly run: Task = async (signal) => {
    await loop({ name: 'gossip', interval: MINUTE, on: [this.#context.node] }, () => this.#followAddress())(signal);
    await this.#running?.stop();
  };

  /** Passes signed addresses to the address book, and drops members that the book has come to contradict. */
  readonly reconcile: Task = (signal) => {
    const { members, cluster } = this.#context;
    return loop({ name: 'gossiped addresses', interval: 10 * MINUTE, on: [this, members] }, async () => {
      for (const member of [...(this.member?.swim.view.members.values() ?? [])]) {
        const known = members.find(member.name);
        const claim = known && readClaim(member);
        if (known && !isCredible(cluster.value.id, member, known)) {
          this.member?.swim.forget(member.name);
          this.fire();
        } else if (claim && claim.generation > known.generation) {
          await members.learnAddress(claim.name, claim.address, claim.generation);
        }
      }
    })(signal);
  };

  async #followAddress(): Promise<void> {
    const { node, cluster, members, config } = this.#context;
    const { name, address, generation } = node.value;
    const identity = `${address} ${generation}`;
    if (this.#running?.identity === identity) {
      return;
    }
    await this.#running?.stop();
    this.#running = undefined;
    const meta = signClaim(cluster.value.id, node.value, await readFile(pkiFiles.nodeKey, 'utf8'));
    const member = await startMember({
      name,
      bind: gossipEndpoint(address),
      meta,
      versions: VERSIONS.serf,
      envelope: () => this.#currentEnvelope(),
      accept: (other) => isCredible(cluster.value.id, other, members.find(other.name)),
      important: (other) => members.find(other.name)?.role === 'server',
      onEvent: (event) => this.#onEvent(event),
    });
    const stopped = new AbortController();
    const dialling = dialSeeds(member, {
      seeds: () => this.#seeds(member),
      on: [members, config, node],
      onFailure: (seed, reason) => {
        if (member.swim.view.members.size === 0 && members.list.length > 1) {
          log.warn(`gossip: cannot reach ${seed}: ${reason}`);
        }
      },
    })(stopped.signal);
    const stop = async (): Promise<void> => {
      stopped.abort();
      member.close();
      await dialling;
    };
    this.#running = { identity, member, stop };
    this.fire();
  }

  #currentEnvelope(): Envelope {
    const { id, gossipKeys } = this.#context.cluster.value;
    if (this.#envelope.source !== gossipKeys) {
      this.#envelope = { label: id, keys: gossipKeys.map((key) => Buffer.from(key, 'base64')), source: gossipKeys };
    }
    return this.#envelope;
  }

  /** Servers are always worth dialling. The rest only when no server is in sight, or large clusters would swamp them. */
  #seeds(member: GossipMember): Endpoint[] {
    const { node, members } = this.#context;
    const others = members.list.filter(({ name }) => name !== node.value.name);
    const servers = others.filter(({ role }) => role === 'server');
    const seeds = servers.map(({ address }) => gossipEndpoint(address));
    seeds.push(...parseSeeds(configuredSeeds(this.#context)));
    if (!servers.some(({ name }) => this.living(name))) {
      seeds.push(...parseSeeds(node.value.seeds).map(({ host }) => gossipEndpoint(host)));
    }
    if (member.swim.view.members.size === 0) {
      // A different few each minute, and on each node.
      const workers = others.filter(({ role }) => role === 'worker');
      const start =
        (member.swim.view.self.incarnation + Math.floor(Date.now() / MINUTE) * WORKER_SEEDS) % workers.length;
      const chosen = [...workers.slice(start), ...workers.slice(0, start)].slice(0, WORKER_SEEDS);
      seeds.push(...chosen.map(({ address }) => gossipEndpoint(address)));
    }
    return seeds;
  }

  #onEvent(event: MemberEvent): void {
    const { kind, member } = event;
    if (event.kind === 'conflict') {
      const message = `two live hosts are named ${member.name}: ${member.endpoint.host} and ${event.rival.host}`;
      log.warn(`gossip: ${message}`);
      void recordEvent({ component: 'gossip', action: 'name-conflict', message });
    } else if (kind === 'join' || kind === 'dead' || kind === 'left' || kind === 'update') {
      // Only servers, or churn among workers would fill every node's journal.
      if (kind !== 'update' && this.#context.members.find(member.name)?.role === 'server') {
        log.info(`gossip: server ${member.name} at ${member.endpoint.host} is ${kind === 'join' ? 'alive' : kind}`);
      }
      if (this.#context.node.value.role === 'server' && this.#context.members.find(member.name)) {
        this.#noteAbsence(kind, member.name);
      }
      this.fire();
    }
  }
}

/** A restore drill has production's config, whose seeds it must never dial. */
export function configuredSeeds({ cluster, config }: ClusterNode): readonly string[] {
  return cluster.value.drillOf ? [] : config.value.gossip.seeds;
}

/** One bad entry must not cost the others. */
export function parseSeeds(entries: readonly string[]): Endpoint[] {
  return entries.flatMap((entry) => {
    try {
      return [parseEndpoint(entry, ports.gossip)];
    } catch {
      log.warn(`gossip: the seed "${entry}" is not an address or a DNS name`);
      return [];
    }
  });
}
