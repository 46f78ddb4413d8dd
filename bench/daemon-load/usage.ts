// What holdfast's own processes use on a lab node, read from /proc.

import { MINUTE, monotonic, SECOND, sleep } from '../../src/base/time.ts';
import { ports } from '../../src/model/ports.ts';
import type { TestNode } from '../../test/support/node.ts';

const BARE_UNIT = 'bare-node';
const API_COUNTER = `table inet bench { chain input { type filter hook input priority 0; tcp sport ${ports.api} counter; }; }\n`;

/** Memory is resident, in MiB. */
export interface Reading {
  readonly at: number;
  readonly bare: number;
  readonly daemon: number;
  readonly daemonPeak: number;
  readonly balancer: number;
  /** The daemon's user and system time, with that of the commands that it ran. */
  readonly cpuTicks: number;
  /** What the whole node has received from API servers. */
  readonly apiBytes: number;
}

/** Starts a Node that does nothing, as the peer, and gives the function that takes a reading. */
export async function startMeter(node: TestNode): Promise<() => Promise<Reading>> {
  const program = await node.run('readlink /proc/$(systemctl show --property=MainPID --value holdfast)/exe');
  await node.run(['systemd-run', `--unit=${BARE_UNIT}`, program, '--eval', 'setInterval(() => {}, 1e6)']);
  await node.run('nft -f -', { input: API_COUNTER });
  const pidOf = (unit: string): Promise<string> => node.run(`systemctl show --property=MainPID --value ${unit}`);
  // Looked up once, so that a process which was restarted fails the run instead of showing a fresh figure.
  const [bare, daemon, balancer] = await Promise.all([BARE_UNIT, 'holdfast', 'holdfast-balancer'].map(pidOf));
  const files = [`${bare}/status`, `${daemon}/status`, `${balancer}/status`, `${daemon}/stat`];
  const script = [...files.map((file) => `cat /proc/${file}`), 'nft list table inet bench'].join('; echo ===; ');
  return async () => {
    const output = await node.run(script);
    const [ofBare = '', ofDaemon = '', ofBalancer = '', stat = '', counter = ''] = output.split('===');
    const ticks = stat.split(') ')[1]?.split(' ').slice(11, 15) ?? [];
    return {
      at: monotonic(),
      bare: mebibytes(ofBare, 'VmRSS'),
      daemon: mebibytes(ofDaemon, 'VmRSS'),
      daemonPeak: mebibytes(ofDaemon, 'VmHWM'),
      balancer: mebibytes(ofBalancer, 'VmRSS'),
      cpuTicks: ticks.reduce((total, count) => total + Number(count), 0),
      apiBytes: Number(/bytes (\d+)/.exec(counter)?.[1]),
    };
  };
}

/** One reading once the node has settled, and one after each of the minutes that follow. */
export async function readEachMinute(node: TestNode, settling: number, minutes: number): Promise<Reading[]> {
  const read = await startMeter(node);
  await sleep(settling);
  const readings = [await read()];
  while (readings.length <= minutes) {
    await sleep(MINUTE);
    readings.push(await read());
  }
  return readings;
}

function mebibytes(status: string, field: string): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)?.[1]) / 1024;
}

/** A counter's growth a second, between each reading and the next. A tick is 10 ms, so ticks give percent of a core. */
export function rates(readings: readonly Reading[], counter: 'cpuTicks' | 'apiBytes'): number[] {
  return readings.slice(1).map((after, index) => {
    const before = readings[index] ?? after;
    return (after[counter] - before[counter]) / ((after.at - before.at) / SECOND);
  });
}
