import * as z from 'zod';
import { counter, type Family, gauge, type Sample } from '../../base/prometheus.ts';
import type { NodeContext } from '../../runtime/context.ts';

const counts = z.record(z.string(), z.number());
export const counted = z.object({
  running: z.boolean(),
  members: counts,
  counters: counts.optional(),
  traffic: z.object({ bytesSent: z.number(), bytesReceived: z.number(), dropped: counts }).optional(),
});

export async function metrics(context: Pick<NodeContext, 'status'>): Promise<Family[]> {
  const by = (label: string, found: z.output<typeof counts> = {}): Sample[] =>
    Object.entries(found).map(([key, count]) => [{ [label]: key.replace(/[A-Z]/g, '_$&').toLowerCase() }, count]);
  const { running, members, counters, traffic } = counted.parse(context.status().gossip);
  return [
    gauge('gossip_running', 'Whether this node takes part in gossip.', running),
    gauge('gossip_members', 'Members as this node sees them.', by('state', members)),
    counter('gossip_events', 'What the gossip protocol has met since it started.', by('event', counters)),
    counter('gossip_sent_bytes', 'Gossip sent.', traffic?.bytesSent),
    counter('gossip_received_bytes', 'Gossip received.', traffic?.bytesReceived),
    counter('gossip_dropped_packets', 'Gossip that was received and thrown away.', by('reason', traffic?.dropped)),
  ];
}
