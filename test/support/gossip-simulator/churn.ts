// The incident: a cluster of steady size whose members are replaced in bursts, as by an autoscaler.
import { MINUTE, SECOND } from '../../../src/base/time.ts';
import { syncPeriod, timing } from '../../../src/features/gossip/swim/settings.ts';
import type { TableSizes } from '../../../src/features/gossip/swim/swim.ts';
import type { Message } from '../../../src/features/gossip/wire/messages.ts';
import type { Host } from './host.ts';
import { Simulation } from './simulation.ts';

export interface ChurnPlan {
  readonly seed: number;
  readonly members: number;
  readonly replaced: number;
  readonly burst: number;
}

export interface Level {
  /** The entries in all of one member's tables and queues, apart from the redial list, for the worst member. */
  readonly entries: number;
  readonly redialEntries: number;
  /** Sent by each member, on average. */
  readonly bytesPerSecond: number;
}

export interface ChurnResult {
  readonly before: Level;
  readonly peak: Level;
  readonly after: Level;
  readonly revivals: number;
  readonly falseDeaths: number;
  readonly replayedPackets: number;
  /** From the last burst until every member lists exactly the living. */
  readonly secondsToAgree: number;
}

const BURST_INTERVAL = 30 * SECOND;
const SEEDS = 3;
const REPLAYS_PER_BURST = 50;

function entriesOf({ members, tombstones, rumours, leads, suspicions, doubts }: TableSizes): number {
  return members + tombstones + rumours + leads + suspicions + doubts;
}

function measure(simulation: Simulation, duration: number): Level {
  const hosts = simulation.running;
  const bytesBefore = simulation.network.bytesSent;
  let entries = 0;
  let redialEntries = 0;
  for (let elapsed = 0; elapsed < duration; elapsed += 2 * SECOND) {
    simulation.run(2 * SECOND);
    for (const sizes of hosts.map((host) => host.swim.sizes())) {
      entries = Math.max(entries, entriesOf(sizes));
      redialEntries = Math.max(redialEntries, sizes.lost);
    }
  }
  const bytes = simulation.network.bytesSent - bytesBefore;
  return { entries, redialEntries, bytesPerSecond: Math.round(bytes / hosts.length / (duration / SECOND)) };
}

function highest(first: Level, second: Level): Level {
  return {
    entries: Math.max(first.entries, second.entries),
    redialEntries: Math.max(first.redialEntries, second.redialEntries),
    bytesPerSecond: Math.max(first.bytesPerSecond, second.bytesPerSecond),
  };
}

/** Also does what revives the dead elsewhere: one member sleeps through it all, and old packets are sent again. */
export function runChurn({ seed, members, replaced, burst }: ChurnPlan): ChurnResult {
  const simulation = new Simulation(seed);
  const hosts = simulation.startFormed(members);
  const seeds = hosts.splice(0, SEEDS);
  const sleeper = simulation.pick(hosts.splice(0, 1));
  const stale: Message[] = [];
  let replayedPackets = 0;
  const replay = (): void => {
    for (let count = 0; count < REPLAYS_PER_BURST; count++, replayedPackets++) {
      const start = Math.floor(simulation.network.random() * stale.length);
      simulation.pick(seeds).send(simulation.pick(hosts).endpoint, stale.slice(start, start + 10));
    }
  };
  // Push/pull is most of the idle traffic, so whole periods are measured, beginning between two waves of it.
  const window = syncPeriod(members) * (members < 2000 ? 2 : 1);
  simulation.run(syncPeriod(members) / 2 + timing.syncInterval / 2);
  const before = measure(simulation, window);
  let peak = before;
  sleeper.pause();
  for (let done = 0; done < replaced; done += burst) {
    const count = Math.min(burst, replaced - done);
    for (let index = 0; index < count; index++) {
      const victim: Host = simulation.pick(hosts);
      hosts.splice(hosts.indexOf(victim), 1);
      stale.push(victim.swim.view.self);
      victim.kill();
    }
    for (let index = 0; index < count; index++) {
      hosts.push(simulation.join(simulation.pick(seeds)));
    }
    peak = highest(peak, measure(simulation, BURST_INTERVAL));
    replay();
  }
  sleeper.resume();
  const settling = simulation.runUntil('agreement', 30 * MINUTE, () => simulation.agree());
  simulation.run(timing.tombstone + SECOND);
  // With every tombstone gone, only the leads stand between these packets and a revival.
  replay();
  simulation.run(5 * SECOND);
  const after = measure(simulation, window);
  const secondsToAgree = Math.round((BURST_INTERVAL + settling) / SECOND);
  return { before, peak, after, ...simulation.mistakes, replayedPackets, secondsToAgree };
}
