import type { RequestListener } from 'node:http';
import type { Kubernetes } from '../base/clients/kubernetes.ts';
import type { Progress } from '../base/progress.ts';
import type { Family } from '../base/prometheus.ts';
import type { Source, Task } from '../base/tasks.ts';
import type { AddOnState } from '../model/add-on.ts';
import type { Config } from '../model/config/schema.ts';
import type { Program } from '../model/program.ts';
import type { DoctorCheck } from './checks/doctor.ts';
import type { PreflightCheck } from './checks/preflight.ts';
import type { CommandEntry } from './cli/entry.ts';
import type { NodeContext } from './context.ts';
import type { Manifest } from './objects/objects.ts';
import type { Inputs } from './programs/inputs.ts';
import type { Admin, Credential, Handler } from './routes/route.ts';
import type { NodeState } from './state.ts';

/** What a folder of src/features offers. Its feature.ts imports only types, so that `--help` loads nothing else. */
export interface Feature<Service = unknown> {
  readonly name: string;
  /** The files that later features may import, besides feature.ts and routes.ts. */
  readonly shares?: readonly string[];
  readonly commands?: readonly CommandEntry[];
  /** A module that exports its routes. */
  readonly routes?: () => Promise<object>;
  readonly daemon?: {
    readonly on: 'all' | 'servers';
    readonly load: () => Promise<{ start(context: NodeContext): Promise<Part<Service>> }>;
  };
  /** Those that the node in `inputs` should run. */
  readonly programs?: () => Promise<{ programs(inputs: Inputs): Program[] }>;
  /** Asked at each scrape, which it must not hold up for more than a second. */
  readonly metrics?: () => Promise<{ metrics(context: NodeContext): Promise<Family[]> }>;
  readonly checks?: () => Promise<{
    readonly preflight?: readonly PreflightCheck[];
    readonly doctor?: readonly DoctorCheck[];
  }>;
  /** What it leaves on a host. Reset asks once the pods and their mounts are gone, and before it deletes the state. */
  readonly traces?: () => Promise<{ traces(wishes: { config: Config; purge: boolean }): Traces }>;
  /** What starts to take a port or to cut traffic once a node runs the release `since`. The upgrade's plan says it. */
  readonly news?: {
    readonly since: string;
    readonly load: () => Promise<{ news(api: Kubernetes, config: Config, state: NodeState): Promise<string[]> }>;
  };
}

/** A stage of reset. Both halves look at the host afresh, so it is safe to repeat. */
export interface Traces {
  readonly name: string;
  readonly title: string;
  list(): Promise<string[]>;
  remove(progress: Progress): Promise<void>;
}

/** One feature's share of the daemon. */
export interface Part<Service = unknown> {
  /** What later features get from `context.use`. */
  readonly service?: Service;
  readonly tasks?: readonly Task[];
  /** They run while this server holds the Lease. */
  readonly leaderTasks?: readonly Task[];
  readonly handlers?: readonly Handler[];
  /** Takes the requests for /apis and /openapi on the daemon's port, and itself checks who sends them. */
  readonly aggregatedApi?: RequestListener;
  /** Stands before every route for admins. It throws for anyone else, and keeps its own limits of rate. */
  readonly admitAdmin?: (credential: Credential) => Promise<Admin>;
  /** Nothing starts before its inputs exist: each program passes through every gate, which may hold it back. */
  readonly gates?: readonly Gate[];
  /** Keys to add to the node's status. */
  status?(): Record<string, unknown>;
  readonly addOns?: readonly AddOn[];
  /** What the leading server keeps in the API. */
  readonly objects?: KeptObjects;
}

export interface AddOn {
  describe(): AddOnState;
  /** For `validate`: tries it afresh on this node, within two seconds, and says what does not work. */
  check?(): Promise<string[]>;
}

export interface Gate {
  readonly on: readonly Source[];
  pass(program: Program): Program;
}

export interface KeptObjects {
  list(): readonly Manifest[];
  /** Those that the config has switched off. Each is deleted, unless another has made it. */
  unwanted?(): readonly Manifest[];
  /** The list may have changed when one of these fires. */
  readonly on?: readonly Source[];
  /** Called for one of them that was deleted, and has been made again. */
  onRemade?(manifest: Manifest): Promise<void>;
}
