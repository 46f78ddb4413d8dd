import { readlink } from 'node:fs/promises';
import { connect } from 'node:net';
import { codeOf, tolerate } from './errors.ts';
import { listFolder, readIfExists } from './files.ts';
import { listPids } from './proc.ts';

export type Protocol = 'tcp' | 'udp';

export interface Listener {
  readonly protocol: Protocol;
  readonly port: number;
  readonly inode: string;
}

/** The kernel's TCP_LISTEN, and TCP_CLOSE, which is the state of a UDP socket that is bound and not connected. */
const WAITING: Readonly<Record<Protocol, string>> = { tcp: '0A', udp: '07' };

/** Reads /proc/net/tcp or one of its kin. */
export function parseListeners(table: string, protocol: Protocol): Listener[] {
  return table.split('\n').flatMap((line) => {
    const [, local = '', , state, , , , , , inode = ''] = line.trim().split(/\s+/);
    const port = Number.parseInt(local.split(':')[1] ?? '', 16);
    return state === WAITING[protocol] ? [{ protocol, port, inode }] : [];
  });
}

/** Every socket that waits for peers in this network namespace. */
export async function listListeners(): Promise<Listener[]> {
  const tables = (['tcp', 'udp'] as const).flatMap((protocol) =>
    ['', '6'].map(async (family) =>
      parseListeners((await readIfExists(`/proc/net/${protocol}${family}`)) ?? '', protocol),
    ),
  );
  return (await Promise.all(tables)).flat();
}

/** The target of a link under /proc/PID, unless the process has ended or is not ours to look into. */
export function readProcessLink(pid: number | 'self', name: string): Promise<string | undefined> {
  return tolerate(readlink(`/proc/${pid}/${name}`), 'ENOENT', 'ESRCH', 'EACCES', 'EPERM');
}

/** The pid that holds each socket, by inode. A socket of the kernel's own, such as VXLAN's, has none. */
export async function findSocketHolders(inodes: readonly string[]): Promise<Map<string, number>> {
  const holders = new Map<string, number>();
  const wanted = new Set(inodes.filter((inode) => inode !== '0'));
  for (const pid of wanted.size > 0 ? await listPids() : []) {
    const descriptors = (await tolerate(listFolder(`/proc/${pid}/fd`), 'EACCES', 'EPERM')) ?? [];
    for (const target of await Promise.all(descriptors.map((name) => readProcessLink(pid, `fd/${name}`)))) {
      const inode = /^socket:\[(\d+)\]$/.exec(target ?? '')?.[1];
      if (inode !== undefined && wanted.delete(inode)) {
        holders.set(inode, pid);
      }
    }
    if (wanted.size === 0) {
      break;
    }
  }
  return holders;
}

/** "refused" proves that packets get there and back, as "open" does. "blocked" is silence, or no route. */
export type Knock = 'open' | 'refused' | 'blocked';

/** Tries a TCP connection, and closes it at once. */
export function knock(host: string, port: number, timeout: number): Promise<Knock> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout });
    const settle = (answer: Knock): void => {
      socket.destroy();
      resolve(answer);
    };
    socket.on('connect', () => settle('open'));
    socket.on('timeout', () => settle('blocked'));
    socket.on('error', (error) => settle(codeOf(error) === 'ECONNREFUSED' ? 'refused' : 'blocked'));
  });
}
