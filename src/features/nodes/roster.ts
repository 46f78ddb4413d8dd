import { loop, type Source, Trigger, Watched } from '../../base/tasks.ts';
import { HOUR, MINUTE, SECOND, sleep } from '../../base/time.ts';
import { Vigil } from '../../base/vigil.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { watchRoster } from '../../runtime/roster.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { type Review, reviewRoster } from './roster-review.ts';

/** In milliseconds: nothing to speak of in a small cluster, and two seconds with 1,000 nodes. */
const REST_PER_MEMBER = 2;
/** Servers put a member back within seconds. One that they leave out for this long, a worker forgets too. */
const WORKERS_WAIT = 5 * MINUTE;

/** Keeps the address book in step with the cluster's roster and, on a server, the roster whole. */
export async function followingRoster(context: NodeContext): Promise<Part<Source> & { readonly service: Source }> {
  const { members, node, problems } = context;
  const roster = watchRoster(context.api);
  const review = new Watched<Review | undefined>(undefined);
  /** The node that each revoked key group belonged to. It only grows. */
  const revoked = new Map<string, string>();
  const isServer = node.value.role === 'server';
  const mending = isServer
    ? await (await import('./mend-roster.ts')).mendingRoster(context, { roster, review, revoked })
    : {};
  const newlyRevoked = new Trigger();
  const vigil = new Vigil();

  const follow = loop({ name: 'roster', interval: HOUR, on: [roster] }, async (signal) => {
    if (!roster.synced) {
      vigil.overdue([], WORKERS_WAIT);
      return undefined;
    }
    const listings = [...roster.items.values()];
    const revokedBefore = revoked.size;
    for (const listing of listings) {
      if (listing.is === 'revoked') {
        revoked.set(listing.group, listing.name);
      }
    }
    if (revoked.size > revokedBefore) {
      newlyRevoked.fire();
    }
    const found = reviewRoster(members.list, listings, new Set(revoked.keys()));
    // A roster without a server is being founded, restored or made again.
    const isWhole = found.listed.some(({ role }) => role === 'server');
    const doubted = !isServer && isWhole ? found.lacking.map(({ publicKey }) => publicKey) : [];
    const forgotten = vigil.overdue(doubted, WORKERS_WAIT);
    const held = found.lacking.filter(({ publicKey }) => !forgotten.includes(publicKey));
    const entries = [...found.listed, ...found.ahead, ...held];
    const self = members.find(node.value.name);
    const others = entries.filter(({ name }) => name !== self?.name);
    const own = entries.find(({ name, publicKey }) => name === self?.name && publicKey === self.publicKey) ?? self;
    review.set(found);
    const unread = [...found.ahead.map(({ name }) => name), ...found.unknown];
    const warning = {
      severity: 'warning',
      message: `this holdfast cannot read the roster's entry for ${unread.join(', ')}`,
      fix: 'If a later release wrote it, finish the upgrade. Otherwise remove that node, and join it again.',
    } as const;
    problems.set('roster-unreadable', unread.length > 0 ? warning : undefined);
    await members.setRoster(own ? [...others, own] : others);
    // Each change costs a rewrite of names and routes for all members, so a large cluster takes a burst in batches.
    await sleep(entries.length * REST_PER_MEMBER, signal);
    return doubted.length > 0 ? 30 * SECOND : undefined;
  });
  const tasks = [onceApiAnswers(context, roster.run, ...(mending.tasks ?? [])), follow];
  return { tasks, handlers: mending.handlers ?? [], service: newlyRevoked };
}
