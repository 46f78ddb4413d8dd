import type { ServerResponse } from 'node:http';
import type { Kubernetes } from '../base/clients/kubernetes.ts';
import type { Task, Watched } from '../base/tasks.ts';
import type { Config } from '../model/config/schema.ts';
import type { Problems } from '../model/problems.ts';
import type { Program, ProgramName } from '../model/program.ts';
import type { ProgramState } from '../model/program-state.ts';
import type { Member, MemberBook } from './members.ts';
import type { ObservedStatus } from './observed.ts';
import type { LeafName } from './pki/files.ts';
import type { ClusterRecord, NodeRecord } from './state.ts';
import type { Installed } from './store/installed.ts';

/** What the daemon's parts share. A part follows the values that it depends on. */
export interface NodeContext {
  /** The last good config. */
  readonly config: Watched<Config>;
  readonly node: Watched<NodeRecord>;
  readonly cluster: Watched<ClusterRecord>;
  /** These two save the change, then publish it. */
  updateNode(change: Partial<NodeRecord>): Promise<void>;
  updateCluster(change: Partial<ClusterRecord>): Promise<void>;
  /** Reads the config again. A bad one is thrown, and leaves the running one in force. */
  reload(): Promise<void>;
  readonly members: MemberBook;
  /** The programs at `node.versions`. */
  readonly installed: Watched<Installed>;
  /** The API through the balancer, as this node's daemon. */
  readonly api: Kubernetes;
  /** Whether this server holds the Lease for cluster-wide acts. */
  readonly leading: Watched<boolean>;
  /** From the certificates part: each leaf's serial number. Undefined until the leaves are fit to start programs with. */
  readonly serials: Watched<Readonly<Partial<Record<LeafName, string>>> | undefined>;
  /** The programs that should run. */
  readonly programs: Watched<readonly Program[]>;
  /** From the health part: how each program is doing. */
  readonly states: Watched<readonly ProgramState[]>;
  /** From the health part: the programs that answer as ready. */
  readonly ready: Watched<ReadonlySet<ProgramName>>;
  /** From the network part: the hosts file holds the members' names. */
  readonly namesReady: Watched<boolean>;
  /** From the network part: pods can be given addresses, or that is another CNI's job. */
  readonly podNetworkReady: Watched<boolean>;
  /** From the gossip part: the names of servers that are alive and have shown a server's certificate. */
  readonly liveServers: Watched<readonly string[]>;
  /** What is wrong beyond the programs' phases. Each id has one writer. */
  readonly problems: Problems;
  /** What `GET /v1/status` answers: the node, and every part's status. */
  status(): ObservedStatus;
}

export interface RouteRequest {
  readonly query: URLSearchParams;
  /** Parsed JSON, not yet checked. */
  readonly body: unknown;
  /** Aborts when the caller goes away. */
  readonly signal: AbortSignal;
  /** For a handler that answers with something other than JSON. */
  readonly response: ServerResponse;
}

export interface PeerRequest extends RouteRequest {
  readonly remoteAddress: string;
  /** The key that the caller proved in the TLS handshake, whatever its certificate says. */
  readonly publicKey: string | undefined;
  /** The member that has this key. Always set unless the route allows anyone. */
  readonly caller: Member | undefined;
}

/** A handler's result is sent as JSON. A Failure that it throws is thrown again at the caller, with its fix. */
export interface Route<Request = RouteRequest> {
  readonly method: 'GET' | 'POST';
  readonly path: string;
  handle(request: Request): Promise<unknown>;
}

export interface PeerRoute extends Route<PeerRequest> {
  readonly allow: 'anyone' | 'members' | 'servers';
}

/** One feature's share of the daemon. */
export interface Part {
  readonly tasks?: readonly Task[];
  /** Served on the local socket, to root. */
  readonly local?: readonly Route[];
  /** Served over HTTPS to other nodes. */
  readonly peer?: readonly PeerRoute[];
  /** Keys to add to the node's status. */
  status?(): Record<string, unknown>;
}
