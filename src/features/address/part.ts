import { isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { canBeNodeAddress, findHolder, hasAddress, offeredAddresses } from '../../base/addresses.ts';
import { messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { loop } from '../../base/tasks.ts';
import { BEAT, monotonic, SECOND } from '../../base/time.ts';
import type { Complaint } from '../../model/problems.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import type { Member } from '../../runtime/members.ts';
import { handle } from '../../runtime/routes/route.ts';
import { type AddressMemory, type Candidate, candidatesOf, leaving, linkOf, SHORT_GRACE, settledAt } from './choice.ts';
import { addressFile } from './memory.ts';
import { reachesCluster } from './reach.ts';
import { seenFrom } from './routes.ts';

const BLANK: AddressMemory = { places: [], others: [] };

/** Keeps the node's address while the host has it, moves it only on evidence, and moves it back. */
export async function start(context: NodeContext): Promise<Part> {
  // A damaged file is written again from what the host shows.
  const keeper = new AddressKeeper(context, (await addressFile.read().catch(() => undefined)) ?? BLANK);
  await keeper.pass().catch((error: unknown) => log.warn(`address: ${messageOf(error)}`));
  return {
    tasks: [loop({ name: 'address', interval: BEAT, on: [context.config] }, (signal) => keeper.pass(signal))],
    handlers: [handle(seenFrom, async (_, { remoteAddress }) => ({ address: remoteAddress }))],
  };
}

class AddressKeeper {
  readonly #context: NodeContext;
  #memory: AddressMemory;
  /** When each candidate is next worth a look. Undefined until the first pass. */
  #due: ReadonlyMap<string, number> | undefined;
  /** What the last pass went by, if it left nothing to wait for. */
  #settled: string | undefined;

  constructor(context: NodeContext, memory: AddressMemory) {
    this.#context = context;
    this.#memory = memory;
  }

  get #others(): Member[] {
    return this.#context.members.list.filter(({ name }) => name !== this.#context.node.value.name);
  }

  async pass(signal?: AbortSignal): Promise<void> {
    const { node, config, members, problems } = this.#context;
    const configured = config.value.node.address;
    const present = JSON.stringify([node.value.address, configured, networkInterfaces()]);
    if (present !== this.#settled) {
      this.#settled = undefined;
      const refusal = await this.#obey(configured);
      problems.set('address-refused', refusal);
      const held = await this.#follow(configured === undefined, signal);
      problems.set('address-lost', held === 'held' ? undefined : this.#describeLoss(held, configured));
      this.#settled = !refusal && held === 'held' && this.#due?.size === 0 ? present : undefined;
    }
    await members.learnAddress(node.value.name, node.value.address, node.value.generation);
  }

  /** Takes the config's address, or says why not. */
  async #obey(configured: string | undefined): Promise<Complaint | undefined> {
    const { address, role } = this.#context.node.value;
    if (configured === undefined || configured === address) {
      return undefined;
    }
    let reason: string;
    if (role === 'server' && isIPv6(configured)) {
      reason = 'a server needs an IPv4 address';
    } else if (!canBeNodeAddress(configured, this.#context.cluster.value)) {
      reason = 'other hosts cannot reach such an address';
    } else if (await hasAddress(configured)) {
      await this.#remember(BLANK);
      await this.#move(configured, 'the config says so');
      return undefined;
    } else {
      reason = 'the host does not have it';
    }
    return {
      severity: 'fault',
      message: `node.address is ${configured}, but ${reason}, so the node stays at ${address}`,
      fix: 'Give node.address an address from "ip address", or leave it out, and run "holdfast config reload".',
    };
  }

  async #follow(mayMove: boolean, signal?: AbortSignal): Promise<'held' | 'no-carrier' | 'absent'> {
    const { address } = this.#context.node.value;
    const offered = offeredAddresses(this.#context.cluster.value);
    const link = (offered.find((each) => each.address === address) ?? findHolder(address))?.link;
    const held = link !== undefined || (await hasAddress(address));
    if (link !== undefined) {
      await this.#remember(settledAt(this.#memory, { address, link }, offered));
    }
    const situation = { address, held, memory: this.#memory, offered, alone: this.#others.length === 0 };
    const chosen = await this.#choose(mayMove ? candidatesOf(situation) : [], signal);
    if (chosen) {
      await this.#remember(leaving(this.#memory, address, { address: chosen.address, link: chosen.link }));
      const found = `${chosen.address} ${chosen.evidence}`;
      await this.#move(chosen.address, held ? found : `the host no longer has ${address}, and ${found}`);
    }
    if (chosen || link !== undefined) {
      return 'held';
    }
    return held ? 'no-carrier' : 'absent';
  }

  async #choose(candidates: readonly Candidate[], signal?: AbortSignal): Promise<Candidate | undefined> {
    const now = monotonic();
    const known = this.#due;
    // A replacement that is there at the start came while the daemon was off. Programs must not start on the old one.
    const wait = ({ grace, needs }: Candidate): number =>
      !known && grace === SHORT_GRACE && needs === 'nothing' ? 0 : grace;
    const keyOf = ({ address, grace }: Candidate): string => `${address} ${grace}`;
    const due = new Map(candidates.map((each) => [keyOf(each), known?.get(keyOf(each)) ?? now + wait(each)]));
    this.#due = due;
    for (const candidate of candidates.filter((each) => (due.get(keyOf(each)) ?? now) <= now)) {
      if (await this.#isProven(candidate, signal)) {
        this.#due = new Map();
        return candidate;
      }
      due.set(keyOf(candidate), monotonic() + SHORT_GRACE);
    }
    return undefined;
  }

  async #isProven({ address, needs }: Candidate, signal?: AbortSignal): Promise<boolean> {
    const { node, cluster } = this.#context;
    const reaches = (from: string): Promise<boolean> => reachesCluster(cluster.value, this.#others, from, signal);
    const proven =
      needs === 'nothing' || (await reaches(address)) || (needs === 'no-worse' && !(await reaches(node.value.address)));
    signal?.throwIfAborted();
    return proven;
  }

  async #move(address: string, cause: string): Promise<void> {
    // The time keeps the number rising even on a disk that was put back from an image.
    const generation = Math.max(this.#context.node.value.generation + 1, Math.floor(Date.now() / SECOND));
    await this.#context.updateNode({ address, generation });
    const message = `the node's address is now ${address}, because ${cause}`;
    await recordEvent({ component: 'network', action: 'readdressed', message, requestedBy: 'holdfast' });
  }

  async #remember(memory: AddressMemory): Promise<void> {
    if (!isDeepStrictEqual(memory, this.#memory)) {
      this.#memory = memory;
      await addressFile.write(memory).catch((error: unknown) => log.warn(`address: ${messageOf(error)}`));
    }
  }

  #describeLoss(loss: 'no-carrier' | 'absent', configured: string | undefined): Complaint {
    const { address } = this.#context.node.value;
    const link = linkOf(this.#memory, address) ?? 'its link';
    if (loss === 'no-carrier') {
      const message = `${link}, which has the node's address ${address}, is down or has no carrier`;
      // A node that has its address can still talk to itself.
      return {
        severity: this.#others.length > 0 ? 'fault' : 'warning',
        message,
        fix: `Check the cable and "ip link".`,
      };
    }
    const otherwise = configured
      ? 'To move the node, change node.address'
      : 'The node moves by itself to an address that replaces it or reaches the cluster. To choose one, set node.address';
    return {
      severity: 'fault',
      message: `the host no longer has the node's address ${address}`,
      fix: `Check the cable and the settings of ${link}. ${otherwise} and run "holdfast config reload".`,
    };
  }
}
