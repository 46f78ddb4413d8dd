import * as z from 'zod';
import { serializer } from '../../../base/tasks.ts';
import { fingerprintOf } from '../../../base/x509/keys.ts';
import { paths } from '../../../model/paths.ts';
import type { Member } from '../../../runtime/members.ts';
import { type Stored, storedFile } from '../../../runtime/stored.ts';
import { type Keyring, keyringOf, supersedes } from './keyring.ts';
import type { ClusterNode } from './node.ts';

type Withheld = { readonly fingerprints: readonly string[] };

export const withheldFile: Stored<Withheld> = storedFile(
  `${paths.state}/gossip-withheld.json`,
  z.object({ fingerprints: z.array(z.string()) }),
);

function shortFingerprint({ publicKey }: Member): string {
  return fingerprintOf(publicKey).slice(0, 24);
}

/**
 * This node's keyring, and on a server, who may be given it. A server that was off during a removal gets the new key
 * before it has read the roster. It must not pass that key to the removed node, which its address book still lists.
 */
export class Keys {
  readonly #context: ClusterNode;
  readonly #isInRoster: (member: Member) => Promise<boolean>;
  readonly #withheld: Stored<Withheld>;
  readonly #inOrder = serializer();

  constructor(
    context: ClusterNode,
    isInRoster: (member: Member) => Promise<boolean>,
    withheld: Stored<Withheld> = withheldFile,
  ) {
    this.#context = context;
    this.#isInRoster = isInRoster;
    this.#withheld = withheld;
  }

  get ring(): Keyring {
    return keyringOf(this.#context.cluster.value, this.#context.node.value.role);
  }

  /** Takes a ring if it is newer. `entitled` comes with a ring from another server. */
  adopt(ring: Keyring, entitled?: readonly string[]): Promise<void> {
    return this.#inOrder(async () => {
      if (!supersedes(ring, this.ring)) {
        return;
      }
      if (entitled) {
        const allowed = new Set(entitled);
        const fingerprints = this.#context.members.list.map(shortFingerprint).filter((print) => !allowed.has(print));
        await this.#withheld.write({ fingerprints });
      }
      await this.#context.updateCluster({ gossipKeys: [...ring.keys], gossipVersion: ring.version });
    });
  }

  /** The ring for a member that has proved its node key, if it may have it. */
  async grant(member: Member): Promise<{ ring: Keyring; entitled?: string[] } | undefined> {
    // Read first: whoever is to be kept from this ring was written down before it was saved.
    const { ring } = this;
    const withheld = new Set((await this.#withheld.read())?.fingerprints);
    const fingerprint = shortFingerprint(member);
    if (withheld.has(fingerprint)) {
      if (!(await this.#isInRoster(member))) {
        return undefined;
      }
      withheld.delete(fingerprint);
      await this.#release(fingerprint);
    }
    if (member.role !== 'server') {
      return { ring };
    }
    return { ring, entitled: this.#context.members.list.map(shortFingerprint).filter((print) => !withheld.has(print)) };
  }

  #release(fingerprint: string): Promise<void> {
    return this.#inOrder(async () => {
      const fingerprints = (await this.#withheld.read())?.fingerprints ?? [];
      await this.#withheld.write({ fingerprints: fingerprints.filter((print) => print !== fingerprint) });
    });
  }
}
