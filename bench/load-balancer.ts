// How soon a floating address answers an outside host again, after a power cut of its holder. And what holding one costs.
import { SECOND, sleep } from '../src/base/time.ts';
import { eventually } from '../test/support/eventually.ts';
import { withLab } from '../test/support/lab.ts';
import {
  balancedService,
  configureBalancer,
  soleHolderOf,
  startBackends,
  untilAnswered,
} from '../test/support/load-balancer.ts';
import type { TestNode } from '../test/support/node.ts';
import { printMarkdown, runsWanted, spread, timed } from './support/measure.ts';

const ADDRESS = '192.168.240.200';
const CPU_SECONDS = 15;

/** Of one core, for the daemon and the programs that it keeps running. */
async function cpuPercent(node: TestNode): Promise<string> {
  const used = `for p in $d $(pgrep -P $d); do cat /proc/$p/task/*/schedstat; done | awk '{ n += $1 } END { printf "%.0f", n }'`;
  const script = `d=$(systemctl show -P MainPID holdfast); a=$(${used}); sleep ${CPU_SECONDS}; echo $(( $(${used}) - a ))`;
  return `${(Number(await node.run(script)) / CPU_SECONDS / 1e7).toFixed(2)}%`;
}

await withLab({ servers: 1, workers: 2, blank: 1 }, async (lab) => {
  await lab.kubectl('label node server1 node.kubernetes.io/exclude-from-external-load-balancers=true');
  await configureBalancer(lab, { addresses: [ADDRESS] });
  await startBackends(lab, ['server1']);
  const unused = await cpuPercent(lab.node('worker1'));
  await lab.apply(balancedService('web', 80));
  await untilAnswered(lab, ADDRESS);
  const first = await soleHolderOf(lab, ADDRESS);
  const standby = first === 'worker1' ? 'worker2' : 'worker1';
  const [holding, standing] = await Promise.all([first, standby].map((name) => cpuPercent(lab.node(name))));
  const times: number[] = [];
  for (let run = runsWanted(5); run > 0; run--) {
    const holder = await soleHolderOf(lab, ADDRESS);
    // The cut may fall anywhere between two heartbeats.
    await sleep(Math.random() * SECOND);
    times.push(await timed(() => lab.poweroff(holder).then(() => untilAnswered(lab, ADDRESS))));
    await lab.poweron(holder);
    await eventually(() => lab.node(holder).run('ss -Hlun sport = :6447 | grep -q .'), { timeout: 60 * SECOND });
  }
  printMarkdown(
    ['What', 'Measured'],
    [
      ["From the holder's power cut to an answer", spread(times)],
      ["A worker's daemon, with no Service", unused],
      ['The same, holding an address', `${holding}`],
      ['The same, standing by', `${standing}`],
    ],
  );
});
