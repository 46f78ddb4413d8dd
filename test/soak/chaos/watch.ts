// Feeds what the probes see to the invariants' judges, for as long as the soak runs.
import assert from 'node:assert/strict';
import type { Node } from '../../../src/base/clients/kubernetes-types.ts';
import { Mirror } from '../../../src/base/clients/kubernetes-watch.ts';
import { succeeds } from '../../../src/base/errors.ts';
import { monotonic, SECOND } from '../../../src/base/time.ts';
import { eventually } from '../../support/eventually.ts';
import * as judge from './invariants.ts';
import type { Sighting } from './probe.ts';
import { buildProbe, runProbe } from './probes.ts';
import { PATIENCE, paceOf, type World } from './world.ts';
import { Writer } from './writer.ts';

/** Counts, and the longest times in milliseconds. */
export function emptyTally() {
  const counts = { etcdWrites: 0, volumeWrites: 0, comparisons: 0, visits: 0, looks: 0, disruptions: 0 };
  return { counts, longest: { etcdGap: 0, volumeGap: 0, untruth: 0 } };
}
export type Tally = ReturnType<typeof emptyTally>;

/** What a look at a node may take, besides the pause before it. */
const LOOK_TIME = 2.5 * SECOND;
/** With no write for this long, a client's probe has failed. */
const SILENCE = 3 * SECOND;

export class Watch {
  /** Nodes whose programs the soak itself has had restarted, by a fault or a command. */
  readonly excused: Set<string> = new Set();
  readonly #world: World;
  readonly #writer: Writer;
  readonly #cordons: Mirror<Node, true>;
  readonly #breaches = new Map<string, string>();
  readonly #claims = new Map<string, judge.Claim[]>();
  readonly #restarting = new Map<string, number>();
  readonly #onVolume: string[] = [];
  readonly #last = { etcd: 0, volume: 0, ledger: 0 };
  #hashes: judge.Hash[] = [];
  #visits = 0;
  #overlapSince: number | undefined;
  #tally = emptyTally();

  constructor(world: World) {
    this.#world = world;
    this.#writer = new Writer(world.api, paceOf(world));
    const project = ({ spec }: Node): true | undefined => spec?.unschedulable || undefined;
    this.#cordons = new Mirror(world.api, { path: '/api/v1/nodes', project, watchSeconds: 10 });
  }

  async run(signal: AbortSignal): Promise<void> {
    await buildProbe(this.#world);
    this.#cordons.subscribe(() => {
      this.#tally.counts.disruptions += Number(this.#cordons.items.size > 0);
      this.#note(judge.tooManyDisrupted(this.#cordoned()));
    });
    const hearing = (from: string) => runProbe(this.#world, from, (sighting) => this.#hear(from, sighting), signal);
    await Promise.all([
      ...[...this.#world.names.keys(), 'outside'].map(hearing),
      succeeds(this.#cordons.run(signal)),
      this.#writer.run(() => this.#written('etcd'), this.#note.bind(this), signal),
    ]);
  }

  assertKept(): void {
    assert.ok(this.#breaches.size === 0, [...this.#breaches.values()].join('\n'));
  }

  /** Waits until every probe has shown that it still sees, since a blind one breaches nothing. Starts a new tally. */
  async conclude(since: number): Promise<Tally> {
    const { names, hasApplication } = this.#world;
    await eventually(
      async () => {
        const { comparisons, visits } = this.#tally.counts;
        for (const node of names.keys()) {
          const { at = 0, healthy, failing = [] } = this.#claims.get(node)?.at(-1) ?? {};
          assert.ok(at > since && healthy, `the probe of ${node} has not seen it healthy`);
          assert.ok(failing.length === 0, `on ${node} this fails: ${failing}`);
        }
        assert.ok(this.#last.etcd > since, 'no write to etcd succeeds');
        assert.ok(comparisons > 0, "the members' hashes have not been compared");
        assert.ok(
          !hasApplication || Math.min(this.#last.volume, this.#last.ledger) > since,
          'the application is silent',
        );
        assert.ok(!hasApplication || visits > 0, "no stranger's allowed connection has succeeded");
      },
      { ...PATIENCE, interval: 100 },
    ).catch((error: unknown) => {
      this.assertKept();
      throw error;
    });
    this.#note(await eventually(() => this.#writer.findLost()));
    this.assertKept();
    const tally = this.#tally;
    this.#tally = emptyTally();
    return tally;
  }

  #note(breaches: readonly string[]): void {
    for (const breach of breaches.filter((each) => !this.#breaches.has(each))) {
      this.#breaches.set(breach, `${new Date().toISOString().slice(11, 19)} ${breach}`);
    }
  }

  #hear(from: string, sighting: Sighting): void {
    const { counts } = this.#tally;
    switch (sighting.kind) {
      case 'node':
        counts.looks++;
        this.#claim(from, sighting.healthy, sighting.failing);
        this.#judgeCluster();
        this.#judgeRestarts(from, sighting.restarting);
        break;
      case 'hash': {
        const hash = { ...sighting, member: from };
        this.#hashes = [...this.#hashes.slice(-200), hash];
        this.#note(judge.disagreements(this.#hashes, hash));
        const members = new Set(judge.comparable(this.#hashes, hash).map(({ member }) => member));
        counts.comparisons += Number(members.size === this.#world.servers.length);
        break;
      }
      case 'written':
        this.#onVolume.push(sighting.entry);
        this.#written('volume');
        break;
      case 'ledger': {
        const { entries } = sighting;
        this.#note([...judge.lostWrites('on the volume', this.#onVolume, entries), ...judge.intrusions(entries)]);
        const visits = entries.filter((entry) => entry.startsWith(judge.VISIT)).length;
        counts.visits += visits - this.#visits;
        this.#visits = visits;
        this.#last.ledger = monotonic();
      }
    }
  }

  #written(place: 'etcd' | 'volume'): void {
    const { counts, longest } = this.#tally;
    const now = monotonic();
    counts[`${place}Writes`]++;
    longest[`${place}Gap`] = Math.max(longest[`${place}Gap`], now - (this.#last[place] || now));
    this.#last[place] = now;
  }

  #claim(whose: string, healthy: boolean, failing: readonly string[]): void {
    const at = monotonic();
    const recent = this.#claims.get(whose)?.filter((claim) => at - claim.at < 3 * judge.LONGEST_UNTRUTH) ?? [];
    const claims = [...recent, { at, healthy, failing }];
    this.#claims.set(whose, claims);
    this.#tally.longest.untruth = Math.max(this.#tally.longest.untruth, judge.untrueFor(claims));
    this.#note(judge.untruths(whose, claims));
  }

  /** No one node answers for the clients, but all together do. A drain stops the store, which has one pod, on purpose. */
  #judgeCluster(): void {
    const now = monotonic();
    const claims = [...this.#world.names.keys()].map((node) => this.#claims.get(node)?.at(-1));
    const healthy = claims.every((claim) => claim?.healthy && now - claim.at < judge.STALE);
    const isSilent = (last: number): boolean => last > 0 && now - last > SILENCE;
    const failing = [
      ...(isSilent(this.#last.etcd) ? ['writing to etcd'] : []),
      ...(isSilent(this.#last.volume) && this.#cordons.items.size === 0 ? ['the application'] : []),
    ];
    this.#claim('every node', healthy, failing);
  }

  #cordoned(): judge.Disruption[] {
    return [...this.#cordons.items.keys()].map((name) => {
      const node = [...this.#world.names].find(([, current]) => current === name)?.[0] ?? name;
      return { node, how: 'cordoned' };
    });
  }

  #judgeRestarts(from: string, isRestarting: boolean): void {
    const now = monotonic();
    if (isRestarting && !this.excused.has(from)) {
      this.#tally.counts.disruptions += Number(!this.#restarting.has(from));
      this.#restarting.set(from, now);
    } else {
      this.#restarting.delete(from);
    }
    // Nodes are not looked at in the same instant, so one's restart may seem to reach this far into the next one's.
    const blur = judge.LOOK_PAUSE * paceOf(this.#world) + LOOK_TIME;
    const restarting = [...this.#restarting]
      .filter(([, seen]) => now - seen < blur)
      .map(([node]) => ({ node, how: 'restarting' as const }));
    const breaches = judge.tooManyDisrupted([...this.#cordoned(), ...restarting]);
    this.#overlapSince = breaches.length > 0 ? (this.#overlapSince ?? now) : undefined;
    this.#note(now - (this.#overlapSince ?? now) > blur ? breaches : []);
  }
}
