import { readFile } from 'node:fs/promises';
import { Agent } from 'node:https';
import { mapAtMost } from '../../base/concurrency.ts';
import { backoffDelay } from '../../base/retry.ts';
import { loop, serializer, type Task, Trigger, type Watched } from '../../base/tasks.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import type { Member, MemberBook } from '../../runtime/members.ts';
import { pkiFiles } from '../../runtime/pki/files.ts';
import { callRoute, type RouteCall } from '../../runtime/routes/call.ts';
import { daemonUrl } from '../../runtime/routes/call-peer.ts';
import type { ClusterRecord, NodeRecord } from '../../runtime/state.ts';
import { EPOCH_PATH, formerMembersFile, type Notice, noticeFile, signNotice, verifyNotice } from './epoch.ts';
import type { Signed } from './signed.ts';

export interface EpochInputs {
  readonly node: Watched<NodeRecord>;
  readonly cluster: Watched<ClusterRecord>;
  readonly members: MemberBook;
  readonly leading: Watched<boolean>;
  /** Brings this node into a newer epoch, or retires it. It is called again while the cluster record has an older one. */
  enter(notice: Notice, signal: AbortSignal): Promise<void>;
}

const CALLS_AT_ONCE = 16;

// A notice proves itself and holds no secret, so the channel need not: a node whose certificate ran out is reached too.
const unverified = new Agent({ rejectUnauthorized: false });

export function callNode<T>({ address }: Pick<Member, 'address'>, call: RouteCall): Promise<T> {
  const url = daemonUrl(address, call.path);
  return callRoute({ url, agent: unverified }, { timeout: 3 * SECOND, ...call });
}

/** Spreads news of a new epoch: the leading server tells every node, and every node asks others now and then. */
export class EpochKeeper {
  readonly #inputs: EpochInputs;
  readonly #heard = new Trigger();
  readonly #inOrder = serializer();
  /** The keys of the members that have confirmed the present epoch to this server. */
  readonly #told = new Set<string>();

  constructor(inputs: EpochInputs) {
    this.#inputs = inputs;
  }

  get tasks(): Task[] {
    const { leading, members } = this.#inputs;
    let rounds = 0;
    return [
      loop({ name: 'entering a new epoch', interval: MINUTE, on: [this.#heard] }, (signal) => this.#enter(signal)),
      // Often at first, since a node that was off is the likeliest to have missed the news.
      loop({ name: 'asking for the epoch', interval: MINUTE }, async (signal) => {
        await this.#ask(signal);
        return backoffDelay(++rounds, { first: 4 * SECOND, most: MINUTE });
      }),
      this.#announcer([leading, members]),
    ];
  }

  /** The answer to a node that asks whether there is an epoch after its own. */
  async answer(clusterId: string | null, after: number): Promise<{ notice?: Signed | undefined }> {
    const { cluster } = this.#inputs;
    const known = clusterId === cluster.value.id ? await this.#newestEpoch() : 0;
    return known > after ? { notice: await this.#newest() } : {};
  }

  /** Keeps a notice if it is genuine and newer than any before. */
  receive(received: unknown): Promise<{ name: string }> {
    return this.#inOrder(async () => {
      const { signed, notice } = await this.#verify(received);
      if (notice.epoch > (await this.#newestEpoch())) {
        await noticeFile.write(signed);
        this.#heard.fire();
      }
      return { name: this.#inputs.node.value.name };
    });
  }

  async #verify(received: unknown): Promise<{ signed: Signed; notice: Notice }> {
    return verifyNotice(received, this.#inputs.cluster.value.id, await readFile(pkiFiles.authority('cluster'), 'utf8'));
  }

  async #saved(): Promise<Notice | undefined> {
    const signed = await noticeFile.read();
    return signed && (await this.#verify(signed)).notice;
  }

  async #newestEpoch(): Promise<number> {
    return Math.max(this.#inputs.cluster.value.epoch, (await this.#saved())?.epoch ?? 0);
  }

  /** A server signs afresh, since the servers and their addresses may have changed within the epoch. */
  async #newest(): Promise<Signed | undefined> {
    const { node, cluster, members } = this.#inputs;
    if (node.value.role !== 'server' || node.value.retired !== undefined) {
      return noticeFile.read();
    }
    return signNotice(cluster.value, members.list, await readFile(pkiFiles.authorityKey('cluster'), 'utf8'));
  }

  async #enter(signal: AbortSignal): Promise<void> {
    const notice = await this.#saved();
    if (notice && notice.epoch > this.#inputs.cluster.value.epoch) {
      await this.#inputs.enter(notice, signal);
    }
  }

  async #ask(signal: AbortSignal): Promise<void> {
    const { node, cluster, members } = this.#inputs;
    if (node.value.retired !== undefined) {
      return;
    }
    const others = members.list.filter(({ name }) => name !== node.value.name);
    const path = `${EPOCH_PATH}?cluster=${cluster.value.id}&after=${cluster.value.epoch}`;
    const asked = [1, 2].flatMap(() => others.splice(Math.floor(Math.random() * others.length), 1));
    // A member that is down, or whatever has its address now, has no news.
    await Promise.allSettled(
      asked.map(async (member) => {
        const { notice } = await callNode<{ notice?: unknown }>(member, { path, signal });
        return notice === undefined ? undefined : this.receive(notice);
      }),
    );
  }

  #announcer(on: Trigger[]): Task {
    const { node, cluster, members, leading } = this.#inputs;
    let rounds = 0;
    return loop({ name: 'announcing the epoch', interval: MINUTE, on }, async (signal) => {
      if (!leading.value || cluster.value.epoch === 1) {
        return MINUTE;
      }
      const former = (await formerMembersFile.read())?.members ?? [];
      const isUntold = ({ publicKey }: Member): boolean => !this.#told.has(publicKey);
      const untold = [...members.list.filter(({ name }) => name !== node.value.name), ...former].filter(isUntold);
      const body = untold.length > 0 ? await this.#newest() : undefined;
      await mapAtMost(CALLS_AT_ONCE, untold, async (member) => {
        signal.throwIfAborted();
        // One that does not answer is tried again in the next round.
        const answer = await callNode<{ name: string }>(member, { path: EPOCH_PATH, body, signal }).catch(
          () => undefined,
        );
        if (answer?.name === member.name) {
          this.#told.add(member.publicKey);
        }
      });
      if (!former.every(isUntold)) {
        await formerMembersFile.write({ members: former.filter(isUntold) });
      }
      return backoffDelay(++rounds, { first: SECOND, most: 15 * SECOND });
    });
  }
}
