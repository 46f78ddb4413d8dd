// Runs inside one network namespace of the rig, and does there what its parent asks.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { compile, type Site } from '../../src/features/network-policy/compile.ts';
import { PORTS } from '../../src/features/network-policy/model/random.ts';
import { removeTables, Tables } from '../../src/features/network-policy/tables.ts';
import type { View } from '../../src/features/network-policy/view.ts';
import { ensurePodNetwork } from '../../src/features/pod-network/network.ts';

export interface Call {
  readonly to: string;
  readonly protocol: string;
  readonly port: number;
  readonly from?: string;
  /** Milliseconds. */
  readonly patience: number;
}

/** Larger than a packet, so that each datagram is in fragments. */
const DATAGRAM = Buffer.alloc(3000);
let tables = new Tables();
const heard = new Set<string>();

async function isAnswered({ to, protocol, port, from, patience }: Call): Promise<boolean> {
  const signal = AbortSignal.timeout(patience);
  const isEchoed = (event: Promise<unknown>): Promise<boolean> =>
    event.then(
      () => true,
      () => false,
    );
  if (protocol === 'TCP') {
    const socket = connect({ host: to, port, ...(from ? { localAddress: from } : {}) });
    return isEchoed(once(socket, 'connect', { signal })).finally(() => socket.destroy());
  }
  const socket = createSocket('udp4').bind(0, from);
  const send = (): void => socket.send(DATAGRAM, port, to);
  const timer = setInterval(send, 250);
  send();
  const answered = await isEchoed(once(socket, 'message', { signal }));
  clearInterval(timer);
  socket.close();
  return answered;
}

const actions = {
  async serve() {
    for (const port of PORTS) {
      await once(createServer((socket) => socket.on('error', () => {}).pipe(socket)).listen(port), 'listening');
      const socket = createSocket('udp4').on('message', (data, { address, port }) => {
        heard.add(address);
        socket.send(data, port, address, () => {});
      });
      await once(socket.bind(port), 'listening');
    }
  },
  /** The sources of the datagrams that have arrived since it was last asked. */
  async heard() {
    const sources = [...heard];
    heard.clear();
    return sources;
  },
  call: (calls: readonly Call[]) => Promise.all(calls.map(isAnswered)),
  /** Microseconds for each datagram. The kernel takes it through all the rules before the call returns. */
  async flood(to: string, port: number, count: number) {
    const socket = createSocket('udp4');
    socket.connect(port, to);
    await once(socket, 'connect');
    const [byte, start] = [Buffer.alloc(1), performance.now()];
    for (let left = count; left > 0; left--) {
      socket.send(byte);
    }
    const time = performance.now() - start;
    socket.close();
    return (time * 1000) / count;
  },
  /** Binds a port and never reads from it. */
  async sink(port: number) {
    await once(createSocket({ type: 'udp4', recvBufferSize: 1 }).bind(port), 'listening');
  },
  network: ensurePodNetwork,
  write: (view: View, site: Site) => tables.write(compile(view, site)),
  noticeLoss: () => tables.noticeLoss(),
  /** As a restart of the daemon does. */
  async forget() {
    tables = new Tables();
  },
  remove: removeTables,
};

export type Actions = typeof actions;

process.on('disconnect', () => process.exit());
process.on('message', ({ id, action, args }: { id: number; action: keyof Actions; args: never[] }) => {
  (actions[action] as (...args: never[]) => Promise<unknown>)(...args).then(
    (value) => process.send?.({ id, value }),
    (error: unknown) => process.send?.({ id, error: String(error) }),
  );
});
