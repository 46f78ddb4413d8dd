import { SECOND } from '../../src/base/time.ts';
import { ports } from '../../src/model/ports.ts';
import { eventually } from '../../test/support/eventually.ts';
import {
  balancerState,
  etcdLeader,
  SERVERS,
  signalApiServer,
  underFault,
} from '../../test/support/failover/cluster.ts';
import type { TestLab } from '../../test/support/lab.ts';
import { spread } from '../support/measure.ts';

export const HAPROXY_PORT = 7444;
export const PORTS: readonly number[] = [ports.balancer, HAPROXY_PORT];

export interface Fault {
  readonly title: string;
  /** Otherwise the servers take turns. */
  readonly onLeader: boolean;
  strike(lab: TestLab, victim: string): Promise<unknown>;
  undo(lab: TestLab, victim: string): Promise<unknown>;
}

export const FAULTS: Readonly<Record<string, Fault>> = {
  kill: {
    title: 'API server killed',
    onLeader: false,
    strike: (lab, victim) => signalApiServer(lab, victim, 'KILL'),
    undo: async () => {},
  },
  freeze: {
    title: 'API server frozen',
    onLeader: false,
    strike: (lab, victim) => signalApiServer(lab, victim, 'STOP'),
    undo: (lab, victim) => signalApiServer(lab, victim, 'CONT'),
  },
  cut: {
    title: "etcd's leader cut off",
    onLeader: true,
    strike: (lab, victim) => lab.cut(victim),
    undo: (lab, victim) => lab.mend(victim),
  },
  power: {
    title: "etcd's leader loses power",
    onLeader: true,
    strike: (lab, victim) => lab.poweroff(victim),
    undo: (lab, victim) => lab.poweron(victim),
  },
};

/**
 * Strikes `runs` times. Behind each proxy a client starts on the victim. An election concerns every server, so then one
 * starts on each, and the worst gap counts.
 */
export async function measureFault(lab: TestLab, fault: Fault, runs: number, written: string[]): Promise<string[]> {
  const gaps: number[][] = PORTS.map(() => []);
  for (let run = 0; run < runs; run++) {
    const victim = fault.onLeader ? await etcdLeader(lab) : (SERVERS[run % SERVERS.length] ?? '');
    const starts = fault.onLeader ? SERVERS : [victim];
    const routes = PORTS.flatMap((port) => starts.map((server) => ({ port, server })));
    const since = new Date();
    const results = await underFault(lab, victim, () => fault.strike(lab, victim), routes);
    written.push(...results.flatMap((result) => result.written));
    const byPort = PORTS.map((port) =>
      results.filter((_, index) => routes[index]?.port === port).map(({ gap }) => gap),
    );
    for (const [column, own] of byPort.entries()) {
      gaps[column]?.push(Math.max(...own));
    }
    await fault.undo(lab, victim);
    await untilAllServe(lab);
    const stalled = await membersThatStalled(lab, victim, since);
    console.error(`${fault.title}, ${victim}: ${byPort.join(' and ')} ms; etcd lost a read on: ${stalled.join(' ')}`);
  }
  return [`Longest gap, ${fault.title}`, ...gaps.map((values) => spread(values))];
}

function untilAllServe(lab: TestLab): Promise<void> {
  const check = async (): Promise<void> => {
    const servers = await balancerState(lab);
    if (servers.some(({ condition }) => condition !== 'ready')) {
      throw new Error(JSON.stringify(servers));
    }
  };
  return eventually(check, { timeout: 60 * SECOND, interval: 500 });
}

/** Before 3.4.20, a new leader drops a member's request for the read index, and that member's reads all wait 7 s. */
async function membersThatStalled(lab: TestLab, victim: string, since: Date): Promise<string[]> {
  const journal = `journalctl --unit=holdfast-etcd --since=@${Math.floor(since.getTime() / SECOND)}`;
  const stalled: string[] = [];
  for (const name of SERVERS.filter((each) => each !== victim)) {
    const { code } = await lab.node(name).attempt(`${journal} | grep 'timed out waiting for read index response'`);
    if (code === 0) {
      stalled.push(name);
    }
  }
  return stalled;
}
