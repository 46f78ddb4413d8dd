import type { Kubernetes } from '../base/clients/kubernetes.ts';
import type { Watched } from '../base/tasks.ts';
import type { Config } from '../model/config/schema.ts';
import type { Problems } from '../model/problems.ts';
import type { Program, ProgramName } from '../model/program.ts';
import type { ProgramState } from '../model/program-state.ts';
import type { Status } from '../model/status.ts';
import type { ConfigSource } from './config/load.ts';
import type { Feature, Part } from './feature.ts';
import type { MemberBook } from './members.ts';
import type { LeafName } from './pki/files.ts';
import type { ClusterRecord, NodeRecord } from './state.ts';
import type { Installed } from './store/installed.ts';

/** What the daemon's parts share. A part follows the values that it depends on. */
export interface NodeContext {
  /** The last good config. */
  readonly config: Watched<Config>;
  /** The texts that it was merged from. They can change while it does not. */
  readonly configSources: Watched<readonly ConfigSource[]>;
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
  /** From the gossip part: the names of servers that are alive and have shown a server's certificate. */
  readonly liveServers: Watched<readonly string[]>;
  /** From a server's kubernetes part: the switches that every server has. Read it with `isAgreed`. */
  readonly agreed: Watched<readonly string[] | undefined>;
  /** What is wrong beyond the programs' phases. Each id has one writer. */
  readonly problems: Problems;
  /** What `GET /v1/status` answers: the node, and every part's status. */
  status(): Status;
  /** Every part, in the order of the features. Whole by the time that any task runs. */
  readonly parts: readonly Part[];
  /** What an earlier feature's part serves to the others. */
  use<Service>(feature: Feature<Service>): Service;
}
