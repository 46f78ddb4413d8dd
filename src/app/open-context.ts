import { isDeepStrictEqual } from 'node:util';
import { serializer, Watched } from '../base/tasks.ts';
import { RunningConfig } from '../features/config/running-config.ts';
import { mendBeforeStart } from '../features/state-files/part.ts';
import { Problems } from '../model/problems.ts';
import type { Program, ProgramName } from '../model/program.ts';
import { VERSION } from '../model/version.ts';
import { nodeApi } from '../runtime/clients.ts';
import type { NodeContext } from '../runtime/context.ts';
import type { Feature, Part } from '../runtime/feature.ts';
import { MemberBook } from '../runtime/members.ts';
import { clusterFile, type NodeState, nodeFile } from '../runtime/state.ts';
import { locate } from '../runtime/store/installed.ts';

/** `started` is filled as the features start. */
export async function openContext(state: NodeState, started: Map<string, Part>): Promise<NodeContext> {
  await mendBeforeStart(state);
  const node = new Watched(state.node);
  const cluster = new Watched(state.cluster);
  const [config, members, located] = await Promise.all([
    RunningConfig.open(state),
    MemberBook.open(),
    locate(state.node.versions),
  ]);
  const installed = new Watched(located);
  const leading = new Watched(false);
  const problems = new Problems();
  const inOrder = serializer();
  const context: NodeContext = {
    config: config.current,
    configSources: config.sources,
    node,
    cluster,
    members,
    installed,
    leading,
    problems,
    api: nodeApi(),
    serials: new Watched<NodeContext['serials']['value']>(undefined),
    programs: new Watched<readonly Program[]>([]),
    states: new Watched<NodeContext['states']['value']>([]),
    ready: new Watched<ReadonlySet<ProgramName>>(new Set()),
    liveServers: new Watched<readonly string[]>([]),
    agreed: new Watched<NodeContext['agreed']['value']>(undefined),
    reload: () => inOrder(() => config.reload()),
    updateNode: (change) =>
      inOrder(async () => {
        const next = { ...node.value, ...change };
        const sameVersions = isDeepStrictEqual(next.versions, node.value.versions);
        const programs = sameVersions ? installed.value : await locate(next.versions);
        await nodeFile.write(next);
        node.set(next);
        installed.set(programs);
      }),
    updateCluster: (change) =>
      inOrder(async () => {
        const next = { ...cluster.value, ...change };
        await clusterFile.write(next);
        cluster.set(next);
      }),
    get parts() {
      return [...started.values()];
    },
    use<Service>({ name }: Feature<Service>): Service {
      const service = started.get(name)?.service;
      if (service === undefined) {
        throw new Error(`the feature ${name} serves nothing on this node, or has not started yet`);
      }
      return service as Service;
    },
    status() {
      const { name, role, address, versions, retired } = node.value;
      const { clusterName, epoch } = cluster.value;
      const own = { name, role, address, clusterName, epoch, version: VERSION, versions, retired };
      const shares = context.parts.map((part) => part.status?.());
      const now = {
        leading: leading.value,
        configProblem: config.problem,
        problems: problems.list,
        programs: context.states.value,
        addOns: context.parts.flatMap(({ addOns = [] }) => addOns.map((addOn) => addOn.describe())),
      };
      return Object.assign({ ...own, ...now }, ...shares);
    },
  };
  started.set('config', config.part(context));
  return context;
}
