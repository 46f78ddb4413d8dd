import { connect } from 'node:net';
import { BadInput, codeOf, Failure } from '../base/errors.ts';
import { exists } from '../base/files.ts';
import { MiB, readLimited } from '../base/input.ts';
import type { Lab } from './layout.ts';
import type { LabRole } from './plan.ts';

/** "cut" reaches nobody. Nodes that are "apart" reach each other and nobody else. */
export type Link = 'connected' | 'cut' | 'apart';

export interface NodeState {
  readonly name: string;
  readonly role: LabRole;
  readonly power: 'on' | 'off';
  readonly link: Link;
  /** The percentage of its packets that are dropped, each way. */
  readonly loss: number;
  /** Whether eth0 has lost its address for now. */
  readonly unaddressed: boolean;
  /** On eth0. */
  readonly address: string;
  /** On every network, eth0 first. */
  readonly addresses: readonly string[];
  readonly boots: number;
  /** Its systemd or its QEMU, as the host numbers it. Absent while the node is off or between boots. */
  readonly pid?: number | undefined;
}

export type Action =
  | { readonly verb: 'describe' | 'poweron' | 'poweroff' | 'readdress' | 'unaddress' | 'mend' }
  | { readonly verb: 'cut'; readonly together: boolean }
  | { readonly verb: 'lose'; readonly percent: number };

export interface HubRequest {
  readonly action: Action;
  readonly nodes: readonly string[];
}

export interface LabState {
  /** The process that holds the lab's network. */
  readonly hubPid: number;
  /** The port on the host's 127.0.0.1 that leads to the API servers. */
  readonly apiPort: number;
  readonly vm?: boolean | undefined;
  readonly nodes: readonly NodeState[];
}

export type HubReply = { state: LabState } | { error: string; fix?: string | undefined; badInput: boolean };

export class HubGone extends Failure {}

/** Has the lab's hub act on some nodes, and gives the state of the lab afterwards. */
export async function askHub(lab: Lab, action: Action, nodes: readonly string[] = []): Promise<LabState> {
  const socket = connect(lab.socket);
  socket.end(JSON.stringify({ action, nodes } satisfies HubRequest));
  const answer = await readLimited(socket, MiB, "the hub's answer").catch((error: unknown) => {
    if (['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE'].includes(codeOf(error) ?? '')) {
      return Buffer.alloc(0);
    }
    throw error;
  });
  if (answer.length === 0) {
    throw (await exists(lab.folder))
      ? new HubGone(`the lab "${lab.name}" has stopped`, {
          fix: `Clear it away with "holdfast lab down --name ${lab.name}". Its log is ${lab.log}.`,
        })
      : new HubGone(`there is no lab named "${lab.name}"`, { fix: 'Start one with "holdfast lab up".' });
  }
  const reply = JSON.parse(answer.toString()) as HubReply;
  if ('error' in reply) {
    throw new (reply.badInput ? BadInput : Failure)(reply.error, { fix: reply.fix });
  }
  return reply.state;
}

export function describeLab(lab: Lab): Promise<LabState> {
  return askHub(lab, { verb: 'describe' });
}

export function findNode<T extends { readonly name: string }>(nodes: readonly T[], name: string): T {
  const node = nodes.find((each) => each.name === name);
  if (!node) {
    throw new BadInput(`the lab has no node "${name}"`, {
      fix: `Its nodes are ${nodes.map((each) => each.name).join(', ')}.`,
    });
  }
  return node;
}
