import { createSocket } from 'node:dgram';
import { connect, isIPv6 } from 'node:net';
import { SECOND } from '../../base/time.ts';

/** CoreDNS gives up on a query after two seconds at the least, and tries again. */
const ANSWER_WAIT = 2 * SECOND;

export interface Upstream {
  readonly address: string;
  readonly port: number;
}

/** Passes a query on as it is, and gives the first answer that any of the servers gives, tried in order. */
export async function relayQuery(
  query: Buffer,
  servers: readonly Upstream[],
  transport: 'udp' | 'tcp',
): Promise<Buffer | undefined> {
  for (const server of servers) {
    const answer = await ask(query, server, transport);
    if (answer) {
      return answer;
    }
  }
  return undefined;
}

/** Over TCP each message comes after two bytes of length. */
export function framed(message: Buffer): Buffer {
  return Buffer.concat([Buffer.of(message.length >> 8, message.length & 0xff), message]);
}

type Finish = (answer?: Buffer) => void;

async function ask(query: Buffer, server: Upstream, transport: 'udp' | 'tcp'): Promise<Buffer | undefined> {
  let close = (): void => {};
  let timer: NodeJS.Timeout | undefined;
  const answer = await new Promise<Buffer | undefined>((finish) => {
    timer = setTimeout(() => finish(undefined), ANSWER_WAIT);
    close = (transport === 'udp' ? askByUdp : askByTcp)(query, server, finish);
  });
  clearTimeout(timer);
  close();
  return answer;
}

/** A socket of its own gives each query a random port, and a connected one hears only from the server. */
function askByUdp(query: Buffer, { address, port }: Upstream, finish: Finish): () => void {
  const socket = createSocket(isIPv6(address) ? 'udp6' : 'udp4', (answer) => finish(answer));
  socket.on('error', () => finish());
  socket.once('connect', () => socket.send(query));
  socket.connect(port, address);
  return () => socket.close();
}

function askByTcp(query: Buffer, { address, port }: Upstream, finish: Finish): () => void {
  const socket = connect(port, address);
  let received = Buffer.alloc(0);
  socket.on('error', () => finish());
  socket.on('close', () => finish());
  socket.on('data', (chunk) => {
    received = Buffer.concat([received, chunk]);
    if (received.length >= 2 && received.length >= 2 + received.readUInt16BE(0)) {
      finish(received.subarray(2, 2 + received.readUInt16BE(0)));
    }
  });
  socket.write(framed(query));
  return () => socket.destroy();
}
