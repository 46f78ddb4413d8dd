import { request } from '../../base/clients/http.ts';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { messageOf } from '../../base/errors.ts';
import { readBootId } from '../../base/proc.ts';
import { addressIn } from '../../base/ranges.ts';
import { knock } from '../../base/sockets.ts';
import { loop, type Task } from '../../base/tasks.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import { clusterDnsAddress, hostPort } from '../../model/names.ts';
import { ports } from '../../model/ports.ts';
import type { Problem } from '../../model/problems.ts';
import { collections } from '../../model/resources.ts';
import { readClusterSources } from '../../runtime/config/from-cluster.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { LOCK_NAME, lockOf, watchLock } from '../../runtime/disruption.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import type { Member } from '../../runtime/members.ts';
import { readCredentials } from '../../runtime/pki/files.ts';
import { handle } from '../../runtime/routes/route.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { diagnoseNode } from '../doctor/live/isolated.ts';
import { Agent } from './node/agent.ts';
import { Disk } from './node/disk.ts';
import { checkHealth } from './node/health.ts';
import type { Host, ProgramSwitch, SettingsSwitch } from './node/host.ts';
import { openStores } from './node/state.ts';
import { system } from './node/system.ts';
import type { Pool } from './resources/pool.ts';
import { POOL_PROBLEMS, problemOf } from './rollout/problems.ts';
import { fixLocally, foreseeSettings } from './routes.ts';

export interface RolloutsService {
  /** To be called before any task runs. */
  switchProgramsWith(programs: ProgramSwitch): void;
}

const PEERS_TO_ASK = 5;

/** An API server is ready only while its own etcd member is part of a quorum. */
async function probeServer({ address }: Member, signal: AbortSignal): Promise<string | undefined> {
  const tls = { ...(await readCredentials('daemon')), servername: 'kubernetes' };
  const url = `https://${hostPort(address, ports.api)}/readyz`;
  return request({ url, tls, signal, timeout: 3 * SECOND }).then(
    ({ status }) => (status === 200 ? undefined : 'not ready to serve the API'),
    () => 'not answering',
  );
}

/** Loaded only on a node that has, or is about to get, settings from a ClusterConfig. */
function lazySettings(context: NodeContext): SettingsSwitch {
  const load = async (): Promise<SettingsSwitch> => (await import('./node/settings.ts')).settingsSwitch(context);
  return {
    async plan(layers, tries) {
      const isUsed = layers.length > 0 || (await readClusterSources()).length > 0;
      return isUsed ? (await load()).plan(layers, tries) : undefined;
    },
    write: async (sources) => (await load()).write(sources),
    activate: async (signal) => (await load()).activate(signal),
    confirm: async (signal) => (await load()).confirm(signal),
  };
}

function hostOf(context: NodeContext, bootId: string, programs: () => ProgramSwitch): Host {
  const { api, members } = context;
  const { name } = context.node.value;
  return {
    bootId,
    disk: new Disk(),
    stores: openStores(),
    system,
    get programs() {
      return programs();
    },
    settings: lazySettings(context),
    health(units, signal) {
      const others = [...new Set([...members.servers, ...members.list])].filter((member) => member.name !== name);
      const peers = others.slice(0, PEERS_TO_ASK).map(({ address }) => address);
      const cluster = context.cluster.value;
      const gateways = others
        .slice(0, cluster.network === 'builtin' ? PEERS_TO_ASK : 0)
        .flatMap(({ podRange }) => (podRange ? [addressIn(podRange, 1)] : []));
      const network = { peers, gateways, dns: clusterDnsAddress(cluster) };
      return checkHealth({ name, bootId, api, ...network, programs: context.programs.value }, units, signal);
    },
    async diagnose(signal) {
      try {
        const faults = (await diagnoseNode(signal)).findings.filter(({ severity }) => severity === 'fault');
        return faults
          .slice(0, 3)
          .flatMap(({ id, title, evidence, fix }) => [
            `${title} (${id})`,
            ...evidence.slice(0, 1).map(({ text }) => `  ${text}`),
            `  ${fix}`,
          ]);
      } catch (error) {
        return [`The node could not be examined: ${messageOf(error)}`];
      }
    },
    record: (action, message, { requestedBy }, evidence) =>
      recordEvent({ component: 'updates', action, message, evidence, requestedBy }),
  };
}

/** On every server, so that `status` says the same whichever of them leads. */
function followPools({ api, problems }: NodeContext): Task[] {
  const pools = new Mirror<Pool, Problem>(api, { path: collections.pools, project: problemOf });
  const tell = loop({ name: 'pool problems', interval: HOUR, on: [pools] }, async () => {
    for (const id of POOL_PROBLEMS) {
      const found = [...pools.items.values()].filter((problem) => problem.id === id);
      const worst = found.find(({ severity }) => severity === 'fault') ?? found[0];
      problems.set(id, worst && { ...worst, message: found.map(({ message }) => message).join('; ') });
    }
  });
  return [pools.run, tell];
}

export async function start(context: NodeContext): Promise<Part<RolloutsService>> {
  const { api, members } = context;
  const { name, role } = context.node.value;
  let programs: ProgramSwitch | undefined;
  const host = hostOf(context, await readBootId(), () => {
    if (!programs) {
      throw new Error('no feature has supplied the switch of programs');
    }
    return programs;
  });
  const agent = new Agent(name, api, host, context.problems);
  const lock = watchLock(api);
  const options = {
    api,
    name,
    members,
    probeServer,
    async daemonAnswers(node: string): Promise<boolean> {
      const address = members.find(node)?.address;
      return address !== undefined && (await knock(address, ports.daemon, 2 * SECOND)) === 'open';
    },
    config: () => context.config.value,
    hasHadConfig: () => agent.status?.config !== undefined,
    lastSeen: new Map(),
  };
  // The loop starts the controller again if it fails, as it does when the API is not there to take the definitions.
  const controller = loop({ name: 'roll-out', interval: 5 * SECOND }, async (signal) => {
    const { runController } = await import('./rollout/controller.ts');
    await runController(options, signal);
    return 0;
  });
  return {
    service: {
      switchProgramsWith(supplied) {
        programs = supplied;
      },
    },
    tasks: [
      onceApiAnswers(context, agent.watch, ...(role === 'server' ? [...followPools(context), lock.run] : [])),
      ...agent.tasks,
    ],
    leaderTasks: [controller],
    handlers: [
      handle(foreseeSettings, async ({ layers, tries }) =>
        (await import('./node/settings.ts')).foresee(context, layers, tries),
      ),
      handle(fixLocally, async (fix) => {
        agent.requestLocally({ ...fix, local: true });
        return {};
      }),
    ],
    status() {
      const { config, phase, message, fixedLocally, rebootRequired, drift = [] } = agent.status ?? {};
      const disruption = lock.synced ? lockOf(lock.items.get(LOCK_NAME)) : undefined;
      return { updates: { config, phase, message, fixedLocally, rebootRequired, drift }, disruption };
    },
  };
}
