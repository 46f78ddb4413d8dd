import type { EtcdMember } from '../../../base/clients/etcd.ts';
import { Failure, succeeds } from '../../../base/errors.ts';
import { serializer } from '../../../base/tasks.ts';
import { formatDuration, MINUTE, monotonic, SECOND } from '../../../base/time.ts';
import { etcdPeerUrl, internalZone } from '../../../model/names.ts';
import { recordEvent } from '../../../runtime/events.ts';
import type { MemberBook } from '../../../runtime/members.ts';
import type { AnswerOf } from '../../../runtime/routes/call.ts';
import { callMember } from '../../../runtime/routes/call-peer.ts';
import { hello } from '../../../runtime/routes/common.ts';
import type { enter, promote } from '../routes.ts';
import { currentMembers } from './remove.ts';

const ETCD_TIMEOUT = 4 * SECOND;
/** A learner has no vote, so dropping one is always safe. It is dropped because it blocks every other join. */
const PATIENCE = { silent: 20 * SECOND, answering: 15 * MINUTE };

/** A running server's side of another's entry into etcd. etcd takes one learner at a time, which orders joins. */
export class EtcdDoor {
  readonly #cluster: { readonly clusterName: string };
  readonly #members: MemberBook;
  readonly #inOrder = serializer();
  #learner: { readonly id: string; readonly since: number; heardAt: number } | undefined;

  constructor(cluster: { readonly clusterName: string }, members: MemberBook) {
    this.#cluster = cluster;
    this.#members = members;
  }

  /** Adds a server as a learner, unless it is a member already. */
  enter(name: string): Promise<AnswerOf<typeof enter>> {
    return this.#inOrder(async () => {
      const { etcd, members } = await currentMembers(ETCD_TIMEOUT);
      const own = members.find((member) => this.#nameOf(member) === name);
      if (own && !(own.isLearner && own.name)) {
        return { peers: members.map((member) => this.#nameOf(member)), voter: !own.isLearner };
      }
      const learner = members.find(({ isLearner }) => isLearner);
      if (own) {
        // A learner that has run before asks again only to start empty, which etcd allows each member once.
        await etcd.remove(own.id);
      } else if (learner) {
        throw new Failure(`${this.#nameOf(learner)} is joining etcd first`);
      }
      const added = await etcd.addLearner(etcdPeerUrl(this.#cluster, name));
      const message = `added ${name} as a learner`;
      await recordEvent({ component: 'etcd', action: 'added', message, requestedBy: name });
      return { peers: added.members.map((member) => this.#nameOf(member)) };
    });
  }

  /** etcd itself refuses while the learner has not caught up. One that is not yet fit only learns where it stands. */
  async promote(name: string, fit: boolean): Promise<AnswerOf<typeof promote>> {
    const { etcd, members } = await currentMembers(ETCD_TIMEOUT);
    const member = members.find((each) => this.#nameOf(each) === name);
    if (member?.isLearner && !fit) {
      return { outcome: 'learner' };
    }
    if (member?.isLearner) {
      await etcd.promote(member.id);
    }
    return { outcome: member ? 'voter' : 'not-a-member' };
  }

  /** Drops a learner whose join has died or stalled. Returns whether there was a learner to watch. */
  async sweep(): Promise<boolean> {
    const { etcd, members } = await currentMembers(ETCD_TIMEOUT);
    const learner = members.find(({ isLearner }) => isLearner);
    if (!learner) {
      return this.#members.servers.length > members.length;
    }
    const name = this.#nameOf(learner);
    if (this.#learner?.id !== learner.id) {
      this.#learner = { id: learner.id, since: monotonic(), heardAt: monotonic() };
    }
    const watched = this.#learner;
    const server = this.#members.find(name);
    if (server && (await succeeds(callMember(this.#cluster, server, hello, {}, { timeout: 2 * SECOND })))) {
      watched.heardAt = monotonic();
    }
    const silent = monotonic() - watched.heardAt > PATIENCE.silent;
    const overdue = silent || monotonic() - watched.since > PATIENCE.answering;
    // It may have been given its vote while it was being called.
    if (overdue && (await etcd.members()).some(({ id, isLearner }) => id === learner.id && isLearner)) {
      await etcd.remove(learner.id);
      const fault = silent ? 'has not answered for' : 'has not caught up in';
      const time = formatDuration(silent ? PATIENCE.silent : PATIENCE.answering);
      const message = `dropped the learner ${name}, which ${fault} ${time}; it starts over if it returns`;
      await recordEvent({ component: 'etcd', action: 'dropped', message, requestedBy: 'holdfast' });
    }
    return true;
  }

  /** A member that has not started has no name in etcd, only its URL. */
  #nameOf(member: EtcdMember): string {
    const host = new URL(member.peerUrls[0] ?? 'https://unknown').hostname;
    return host.replace(`.${internalZone(this.#cluster)}`, '');
  }
}
