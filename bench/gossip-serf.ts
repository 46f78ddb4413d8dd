// Real processes beside serf. Each cluster has a network namespace of its own, and all four run at the same time.
// Needs root, serf, nft and a build.
import { readFileSync } from 'node:fs';
import { runCommand } from '../src/base/command.ts';
import { waitFor } from '../src/base/retry.ts';
import { MINUTE, SECOND, sleep, Timeout } from '../src/base/time.ts';
import { type Peer, startHoldfastPeer, startSerfPeer } from '../test/support/gossip-peers.ts';

const TRIALS = 5;
const IDLE = MINUTE;
const LOSSY = 45 * SECOND;
const SEED = '127.0.1.1:7946';
const LOSS_RULES =
  'table inet loss { chain input { type filter hook input priority 0; numgen random mod 100 < 5 drop; }; }\n';

function summary(times: readonly number[]): string {
  const sorted = times.toSorted((first, second) => first - second).map((time) => (time / SECOND).toFixed(2));
  return `${sorted[sorted.length >> 1]} (${sorted[0]} to ${sorted.at(-1)})`;
}

function loopbackBytes(): number {
  return Number(/lo:\s*(\d+)/.exec(readFileSync('/proc/net/dev', 'utf8'))?.[1]);
}

/** Gives the peers that reported the event in time, and when the last of them did. */
async function seenBy(peers: Peer[], name: string, event: string, timeout: number): Promise<[Peer[], number]> {
  const witnesses = (): Peer[] => peers.filter((peer) => peer.last(name, event));
  await waitFor({ what: event, timeout }, async () => witnesses().length === peers.length).catch((error: unknown) => {
    if (!(error instanceof Timeout)) {
      throw error;
    }
  });
  return [witnesses(), Math.max(...witnesses().map((peer) => peer.last(name, event)?.at ?? 0))];
}

async function measure(program: string, size: number): Promise<Record<string, unknown>> {
  const started: Peer[] = [];
  const start = (): Peer => {
    const number = started.length + 1;
    const options = { name: `node-${number}`, bind: `127.0.1.${number}:7946`, join: number > 1 ? SEED : undefined };
    const peer = (program === 'serf' ? startSerfPeer : startHoldfastPeer)(options);
    started.push(peer);
    return peer;
  };
  await runCommand(['ip', 'link', 'set', 'lo', 'up']);
  try {
    while (started.length < size) {
      const peer = start();
      await seenBy([peer], 'node-1', 'join', MINUTE);
    }
    const peers = [...started];
    await sleep(8 * SECOND);
    const bytesBefore = loopbackBytes();
    await sleep(IDLE);
    const idleBytes = Math.round((loopbackBytes() - bytesBefore) / size / (IDLE / SECOND));
    const joins: number[] = [];
    const kills: number[] = [];
    let missed = 0;
    for (let trial = 0; trial < TRIALS; trial++) {
      const spawnedAt = performance.now();
      const extra = start();
      const [witnesses, joinSeenAt] = await seenBy(peers, extra.options.name, 'join', 5 * SECOND);
      joins.push(joinSeenAt - spawnedAt);
      await sleep(2 * SECOND);
      const killedAt = performance.now();
      await extra.stop();
      const [mourners, killSeenAt] = await seenBy(witnesses, extra.options.name, 'dead', 30 * SECOND);
      kills.push(killSeenAt - killedAt);
      missed += size - mourners.length;
    }
    await runCommand(['nft', '-f', '-'], { input: LOSS_RULES });
    await sleep(LOSSY);
    const names = new Set(peers.map((peer) => peer.options.name));
    const falseDeaths = peers
      .flatMap((peer) => peer.events)
      .filter(({ event, name }) => event === 'dead' && names.has(name));
    return {
      program,
      size,
      join: summary(joins),
      kill: summary(kills),
      missed,
      idleBytes,
      falseDeaths: falseDeaths.length,
    };
  } finally {
    await Promise.all(started.map((peer) => peer.stop()));
  }
}

const [program, size] = process.argv.slice(2);
if (program) {
  console.log(JSON.stringify(await measure(program, Number(size))));
} else {
  const self = ['unshare', '--net', process.execPath, ...process.execArgv, process.argv[1] ?? ''];
  const runs = ['10', '50'].flatMap((count) =>
    ['serf', 'holdfast'].map((name) => runCommand([...self, name, count], { timeout: 10 * MINUTE })),
  );
  console.table((await Promise.all(runs)).map((line) => JSON.parse(line) as unknown));
}
