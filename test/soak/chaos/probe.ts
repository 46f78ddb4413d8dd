// The soak's eyes: one lasting process in each node, and one outside the cluster. Each prints a sighting a line.
import { once } from 'node:events';
import { connect } from 'node:net';
import { request } from '../../../src/base/clients/http.ts';
import { Kubernetes } from '../../../src/base/clients/kubernetes.ts';
import { succeeds } from '../../../src/base/errors.ts';
import { SECOND, sleep } from '../../../src/base/time.ts';
import { Sampler } from '../../../src/features/etcd/data/sample.ts';
import { askDaemon, isHealthy } from '../../../src/features/health/ask-status.ts';
import { ports } from '../../../src/model/ports.ts';
import { readCredentials } from '../../../src/runtime/pki/files.ts';
import { type Hash, LOOK_PAUSE } from './invariants.ts';

export type Sighting =
  | { readonly kind: 'node'; readonly healthy: boolean; readonly restarting: boolean; readonly failing: string[] }
  | ({ readonly kind: 'hash' } & Omit<Hash, 'member'>)
  | { readonly kind: 'written'; readonly entry: string }
  | { readonly kind: 'ledger'; readonly entries: string[] };

const timeout = 2 * SECOND;
const API_SERVICE = { host: '10.96.0.1', port: 443 };
/** Every member hashes at the multiples of this, so they need not be told a revision. */
const HASH_EVERY = 50;

function tell(sighting: Sighting): void {
  console.log(JSON.stringify(sighting));
}

const [, , role = '', pace = '1'] = process.argv;

async function repeat(pause: number, look: () => Promise<unknown>): Promise<never> {
  for (;;) {
    await succeeds(look());
    await sleep(pause * Number(pace));
  }
}

async function fetchText(url: string): Promise<string> {
  const { status, body } = await request({ url, timeout });
  return status === 200 ? body.toString() : Promise.reject(new Error(`${url} answered ${status}`));
}

function askingReadiness(port: number): () => Promise<unknown> {
  const credentials = () => readCredentials('kubelet-client');
  const api = new Kubernetes({ server: `https://127.0.0.1:${port}`, credentials });
  return () => api.text('/readyz', { timeout, waitWhenThrottled: false });
}

async function reachService(): Promise<void> {
  const socket = connect(API_SERVICE);
  await once(socket, 'connect', { signal: AbortSignal.timeout(timeout) }).finally(() => socket.destroy());
}

function watchNode(isServer: boolean): Promise<never> {
  const probes = Object.entries({
    'the kubelet': () => fetchText(`http://127.0.0.1:${ports.kubeletHealth}/healthz`),
    'the API by the balancer': askingReadiness(ports.balancer),
    "a Service's address": reachService,
    ...(isServer && { 'its own API server': askingReadiness(ports.api) }),
  });
  return repeat(LOOK_PAUSE, async () => {
    const [status, ...passed] = await Promise.all([
      askDaemon(AbortSignal.timeout(3 * timeout)).catch(() => undefined),
      ...probes.map(([, probe]) => succeeds(probe())),
    ]);
    tell({
      kind: 'node',
      healthy: status !== undefined && isHealthy({ ...status, daemon: { running: true } }),
      restarting: status?.programs.some(({ planned, phase }) => planned && phase !== 'ready') ?? false,
      failing: probes.filter((_, index) => !passed[index]).map(([name]) => name),
    });
  });
}

function watchEtcd(): Promise<never> {
  const sampler = new Sampler();
  let hashed = 0;
  return repeat(2 * SECOND, async () => {
    const { revision } = await sampler.take();
    const at = revision - (revision % HASH_EVERY);
    const hash = at > hashed ? (await sampler.take(at)).hash : undefined;
    hashed = at;
    if (hash && hash.at > hash.compacted) {
      tell({ kind: 'hash', ...hash });
    }
  });
}

/** It writes and reads in turn, so a ledger that it tells of was read after every write that it has told of. */
function useApplication(url: string): Promise<never> {
  let number = 0;
  return repeat(400, async () => {
    const entry = ++number % 10 === 0 ? '' : `${process.pid}-${number}`;
    const entries = (await fetchText(`${url}?${entry}`)).trim().split(/\s+/);
    if (entries.pop() === 'ok') {
      tell(entry ? { kind: 'written', entry } : { kind: 'ledger', entries });
    }
  });
}

// The soak has ended, or died.
process.stdin.on('end', () => process.exit()).resume();
await (role.startsWith('http')
  ? useApplication(role)
  : Promise.all([watchNode(role === 'server'), role === 'server' && watchEtcd()]));
