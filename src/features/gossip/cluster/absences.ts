import { rateLimiter } from '../../../base/rate-limit.ts';
import type { NewEvent } from '../../../runtime/events.ts';

/** Each event is synced to disk, and a partition can take a thousand nodes at once. */
const RATE = { perSecond: 0.2, burst: 20 };

/** A node that goes down cannot record that, so the servers do. Gives the function that takes gossip's news. */
export function absenceNotes(record: (event: NewEvent) => unknown): (kind: string, name: string) => void {
  const admit = rateLimiter(RATE);
  const away = new Set<string>();
  return (kind, name) => {
    if (kind === 'dead' && admit('')) {
      away.add(name);
      const message = `${name} stopped answering: it is down or cut off, or its daemon is`;
      record({ component: 'gossip', action: 'node-lost', message });
    } else if (kind === 'join' && away.delete(name)) {
      record({ component: 'gossip', action: 'node-back', message: `${name} answers again` });
    }
  };
}
