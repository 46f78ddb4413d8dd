// A cluster for the status page that does what a test says: daemons in memory, and an API on loopback.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Kubernetes } from '../../src/base/clients/kubernetes.ts';
import type { KubernetesObject, Node, Pod } from '../../src/base/clients/kubernetes-types.ts';
import { codeOf } from '../../src/base/errors.ts';
import { MiB } from '../../src/base/input.ts';
import { DAY, HOUR, MINUTE } from '../../src/base/time.ts';
import type { NodeReport } from '../../src/features/doctor/routes.ts';
import type { Observation } from '../../src/features/doctor/validate/observation.ts';
import type { MemberRow } from '../../src/features/gossip/routes.ts';
import type { NodeOverview } from '../../src/features/monitoring/routes.ts';
import { type Facts, nodesInPlannedWork } from '../../src/features/monitoring/ui/facts.ts';
import { servePage } from '../../src/features/monitoring/ui/server.ts';
import type { PageSource, Roster } from '../../src/features/monitoring/ui/source.ts';
import { surveyorOf } from '../../src/features/monitoring/ui/survey.ts';
import type { Pool, PoolStatus } from '../../src/features/rollouts/resources/pool.ts';
import { PROGRAM_NAMES, type ProgramName } from '../../src/model/program.ts';
import { collections } from '../../src/model/resources.ts';
import type { Member } from '../../src/runtime/members.ts';
import { ROLE_LABELS } from '../../src/runtime/nodes.ts';

export interface ScriptedNode {
  readonly member: Member;
  overview: NodeOverview;
  /** What asking its daemon throws. */
  silence?: Error | undefined;
  gossip: MemberRow['state'];
  object: Node;
  /** What a trial finds there. */
  tried: Partial<NodeReport>;
}

const READY = { type: 'Ready', status: 'True' } as const;
const SERVERS = ['server1', 'server2', 'server3'];

export function ago(span: number): string {
  return new Date(Date.now() - span).toISOString();
}

function serverFacts(name: string): Partial<NodeOverview> {
  const raft = { revision: 1, raftTerm: 1, raftIndex: 1, raftAppliedIndex: 1, errors: [], isLearner: false };
  const ids = { memberId: name, clusterId: '1', leaderId: 'server1', version: '3.5.16' };
  const members = SERVERS.map((id) => ({ id, name: id, peerUrls: [], isLearner: false }));
  const status = { ...raft, ...ids, dbSize: 212 * MiB, dbSizeInUse: 140 * MiB };
  const takenAt = ago(name === 'server2' ? 3.5 * HOUR : 9 * HOUR);
  return {
    etcd: { state: 'in-quorum', status, members, alarms: [] },
    etcdQuota: 2048 * MiB,
    backup: { takenAt, leftAt: takenAt },
  };
}

function wellNode(index: number): ScriptedNode {
  const [name, role] =
    index < 3 ? [`server${index + 1}`, 'server' as const] : [`worker${index - 2}`, 'worker' as const];
  const address = `198.18.${index >> 7}.${11 + (index & 127)}`;
  const programs = PROGRAM_NAMES.slice(role === 'server' ? 0 : 4).map((program) => {
    return { name: program, phase: 'ready' as const, reason: '', since: ago(DAY), restarts: 2, failures: 0, log: [] };
  });
  const usage = Array.from({ length: 60 }, (_, minute) => {
    const cpu = Math.round(30 + 14 * Math.sin(minute / 7 + index) + 8 * Math.sin(minute * minute + index));
    return {
      minutesAgo: 59 - minute,
      cpu,
      memory: 38 + ((index * 7) % 30) + (minute >> 3),
      disk: 22 + ((index * 11) % 50),
    };
  });
  const events = programs.map(({ name: component }, order) => {
    return { time: ago(DAY - order * MINUTE), component, action: 'started', message: `started ${component}` };
  });
  const certificate = {
    name: 'kubelet-client',
    expires: ago(-(200.5 + index) * DAY),
    renews: ago(-80 * DAY),
    state: 'ok',
    note: '',
  };
  const status = {
    versions: { kubernetes: '1.34.3' },
    leading: index === 0,
    lostContainers: [],
    problems: [],
    programs,
  };
  return {
    member: { name, role, address, generation: 1, publicKey: '' },
    overview: {
      status,
      findings: [],
      events,
      usage,
      certificate,
      bootId: name,
      ...(role === 'server' && serverFacts(name)),
    },
    gossip: 'alive',
    object: {
      metadata: { name, labels: { [ROLE_LABELS[role]]: '' } },
      status: { conditions: [READY], nodeInfo: { bootID: name, kubeletVersion: 'v1.34.3' } },
    },
    tried: {},
  };
}

export function poolOf(name: string, size: number, status: Partial<PoolStatus> = {}): Pool {
  const counts = { readyMachineCount: size, unavailableMachineCount: 0, degradedMachineCount: 0 };
  return { metadata: { name }, status: { machineCount: size, updatedMachineCount: size, ...counts, ...status } };
}

/** Three servers, and workers up to `size` nodes. All is well until a test changes it. */
export class ScriptedCluster {
  readonly nodes: ScriptedNode[];
  pools: Pool[];
  pending: Pod[] = [];
  apiIsDown = false;
  /** Why there is no roster, or no gossip in it. */
  rosterError: string | undefined;
  gossipError: string | undefined;
  readonly asked = { overviews: 0, trials: 0, nodeLists: 0 };
  readonly #watches = new Set<() => void>();

  constructor(size: number) {
    this.nodes = Array.from({ length: size }, (_, index) => wellNode(index));
    this.pools = [poolOf('master', 3), poolOf('worker', size - 3)];
  }

  node(name: string): ScriptedNode {
    const found = this.nodes.find(({ member }) => member.name === name);
    if (!found) {
      throw new Error(`there is no node ${name}`);
    }
    return found;
  }

  /** Changes what a node's daemon says of one of its programs. */
  setProgram(name: string, program: ProgramName, change: Partial<NodeOverview['status']['programs'][number]>): void {
    const { status } = this.node(name).overview;
    status.programs = status.programs.map((each) => (each.name === program ? { ...each, ...change } : each));
  }

  /** Changes a Node, and tells the watchers. */
  setNode(name: string, { ready = true, cordoned = false }): void {
    const node = this.node(name);
    const conditions = [
      ready ? READY : ({ type: 'Ready', status: 'Unknown', message: 'Kubelet stopped posting node status.' } as const),
    ];
    node.object = { ...node.object, spec: { unschedulable: cordoned }, status: { ...node.object.status, conditions } };
    this.announce();
  }

  /** Sends every watcher its objects again. */
  announce(): void {
    for (const send of this.#watches) {
      send();
    }
  }

  get systemPods(): Pod[] {
    const metadata = { name: 'coredns-a', labels: { 'k8s-app': 'kube-dns' } };
    return [{ metadata, spec: { nodeName: 'server1' }, status: { phase: 'Running', conditions: [READY] } }];
  }

  /** What the page would know now, had it asked everybody. */
  facts(): Facts {
    const objects = this.nodes.map(({ object }) => object);
    const problem = this.apiIsDown ? 'it is down' : undefined;
    const api = { problem, nodes: objects, pods: this.systemPods, unplaced: [], pools: this.pools };
    const nodes = this.nodes.map(({ member, overview, silence }) => ({
      member,
      answer: silence
        ? { error: silence.message, how: codeOf(silence) === 'ECONNREFUSED' ? ('refused' as const) : undefined }
        : { value: overview },
      lastHeard: overview,
      isPlanned: nodesInPlannedWork(api).has(member.name),
    }));
    const spoilt = new Set(this.nodes.filter(({ silence }) => silence).map(({ member }) => member.name));
    return { roster: this.roster(), nodes, api, trial: { observation: this.observe(), spoilt }, time: Date.now() };
  }

  roster(): Roster {
    const value = this.nodes.map(({ member, gossip }) => ({ name: member.name, state: gossip }));
    const gossip = this.gossipError === undefined ? { value } : { error: this.gossipError };
    return { clusterName: 'shop', seenFrom: 'server1', members: this.nodes.map(({ member }) => member), gossip };
  }

  observe(): Observation {
    const members = this.nodes.map(({ member, silence, tried }) => ({
      member,
      targets: [{ node: 'server1', address: '10.42.0.2', port: 53 }],
      report: silence
        ? { error: silence.message }
        : { value: { bootId: member.name, programs: [], unreachable: [], services: [], ...tried } },
    }));
    return { members, nodes: { value: [] }, pods: { value: [] }, gossip: { value: [] } };
  }

  /** Serves the page until the signal aborts, and gives its address. */
  async serve(signal: AbortSignal): Promise<string> {
    const server = createServer((request, response) => this.#answer(request, response));
    await once(server.listen({ port: 0, host: '127.0.0.1', signal }), 'listening');
    const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const source: PageSource = {
      api: new Kubernetes({ server: address, credentials: async () => ({ ca: '' }) }),
      roster: async () =>
        this.rosterError === undefined ? this.roster() : Promise.reject(new Error(this.rosterError)),
      overview: async ({ name }) => {
        this.asked.overviews++;
        const { silence, overview } = this.node(name);
        return silence ? Promise.reject(silence) : overview;
      },
      observe: async () => {
        this.asked.trials++;
        return this.observe();
      },
    };
    return new Promise((onListening, reject) => {
      servePage({ port: 0, survey: surveyorOf(source, signal), signal, onListening }).catch(reject);
    });
  }

  #objectsAt(path: string): KubernetesObject[] {
    if (path === collections.nodes) {
      return this.nodes.map(({ object }) => object);
    }
    return { [collections.pools]: this.pools, '/api/v1/pods': this.pending }[path] ?? this.systemPods;
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://api');
    if (this.apiIsDown) {
      response.writeHead(503).end('etcd has no leader');
    } else if (searchParams.has('watch')) {
      const send = (): void => {
        for (const object of this.#objectsAt(pathname)) {
          response.write(`${JSON.stringify({ type: 'MODIFIED', object })}\n`);
        }
      };
      const timer = setTimeout(() => response.end(), Number(searchParams.get('timeoutSeconds')) * 1000);
      this.#watches.add(send);
      response.once('close', () => {
        clearTimeout(timer);
        this.#watches.delete(send);
      });
      response.flushHeaders();
    } else {
      this.asked.nodeLists += Number(pathname === collections.nodes);
      response.end(JSON.stringify({ metadata: { resourceVersion: '1' }, items: this.#objectsAt(pathname) }));
    }
  }
}
