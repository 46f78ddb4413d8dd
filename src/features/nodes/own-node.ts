import { isDeepStrictEqual } from 'node:util';
import { hasStatus } from '../../base/clients/kubernetes.ts';
import type { Node, Taint } from '../../base/clients/kubernetes-types.ts';
import { succeeds } from '../../base/errors.ts';
import { waitFor } from '../../base/retry.ts';
import { loop } from '../../base/tasks.ts';
import { HOUR, MINUTE, SECOND } from '../../base/time.ts';
import type { Config } from '../../model/config/schema.ts';
import { taint } from '../../model/config/values.ts';
import type { Problem } from '../../model/problems.ts';
import { unitOf } from '../../model/program.ts';
import { nodeApi } from '../../runtime/clients.ts';
import { isFromCluster } from '../../runtime/config/from-cluster.ts';
import { type ConfigSource, parseSources } from '../../runtime/config/load.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import { kubeletLabelsOf, providerIdOf } from '../../runtime/kubelet-marks.ts';
import { NODES, restrictedLabels } from '../../runtime/nodes.ts';
import { callServer } from '../../runtime/routes/call-peer.ts';
import { handle } from '../../runtime/routes/route.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { restartOnPurpose } from '../health/restart.ts';
import {
  type Configured,
  commandsFor,
  describeChanges,
  type Pending,
  pendingChanges,
  settled,
  slotOf,
  taintText,
  withTaints,
} from './configured-marks.ts';
import { nodeRemade, ownTaints } from './routes.ts';

const PROBLEM = 'node-differs-from-config';

/** Carries the config's labels, taints and provider ID to this node's Node, and reports what it cannot. */
export function tendingOwnNode(context: NodeContext): Part {
  const { node, config, configSources, problems } = context;
  const { name, role } = node.value;
  const path = `${NODES}/${name}`;
  // As its kubelet, a worker gets only the labels that NodeRestriction allows, so it cannot choose its pool.
  const api = role === 'server' ? context.api : nodeApi('kubelet-client');

  const follow = loop({ name: "the config's labels", interval: HOUR, on: [config, configSources] }, async () => {
    if (node.value.retired) {
      return undefined;
    }
    const { own, carried } = await divideMarks(config.value, role === 'worker' ? configSources.value : []);
    const now = { ...own, labels: { ...kubeletLabelsOf(config.value), ...own.labels } };
    const before = node.value.configured ?? own;
    const hasFollowed = isDeepStrictEqual(before.taints, now.taints) || (await applyTaints(before.taints, now.taints));
    const left = isDeepStrictEqual(before, now) ? { labels: {}, taints: [] } : await applyLabels(before, now);
    const pending = {
      labels: Object.fromEntries(Object.entries(left.labels).filter(([key]) => !carried.includes(key))),
      taints: left.taints.filter((word) => !carried.includes(slotOf(word.replace(/-$/, '')))),
    };
    const commands = commandsFor(name, pending);
    const otherId = await applyProviderId();
    const warning = {
      severity: 'warning',
      message: 'node.labels or node.taints changed in the config, in a way that a worker may not ask for itself',
      fix: `On a server, run: ${commands.join('; ')}`,
    } as const;
    problems.set(PROBLEM, commands.length > 0 ? warning : otherId);
    const configured = { ...settled(before, now, pending), ...(!hasFollowed && { taints: before.taints }) };
    if (!isDeepStrictEqual(node.value.configured, configured)) {
      await context.updateNode({ configured });
    }
    return commands.length > 0 || !hasFollowed ? 30 * SECOND : undefined;
  });

  /** False if no server took the wish, as none of release 0.1 does. */
  async function applyTaints(before: readonly string[], now: readonly string[]): Promise<boolean> {
    if (role === 'worker') {
      const only = (these: readonly string[], not: readonly string[]): Taint[] =>
        these.filter((each) => !not.includes(each)).map((each) => taint.parse(each));
      const wish = { add: only(now, before), lift: only(before, now) };
      for (const server of context.members.servers) {
        if (await succeeds(callServer(server, ownTaints, wish))) {
          return true;
        }
      }
      return false;
    }
    const { metadata, spec: { taints: present = [] } = {} } = await api.get<Node>(path);
    const taints = withTaints(present, before, now);
    if (!isDeepStrictEqual(taints, present)) {
      await api.patch(path, { metadata: { resourceVersion: metadata.resourceVersion }, spec: { taints } });
      await tell(describeChanges({}, present, taints));
    }
    return true;
  }

  function tell(changes: string): Promise<void> {
    const message = `${changes} Node ${name}, as the config asks`;
    return recordEvent({ component: 'config', action: 'relabelled', message, requestedBy: 'an operator' });
  }

  /** Kubernetes lets it be set once. Gives a warning if the Node has another. */
  async function applyProviderId(): Promise<Omit<Problem, 'id'> | undefined> {
    const providerID = providerIdOf(config.value);
    const present = providerID && (await api.get<Node>(path)).spec?.providerID;
    if (providerID && !present) {
      await api.patch(path, { spec: { providerID } });
    }
    if (!present || present === providerID) {
      return undefined;
    }
    return {
      severity: 'warning',
      message: `the config gives the provider ID ${providerID}, but Node ${name} has ${present}, which cannot change`,
      fix: "Put the Node's in the config, or remove the node and join it again.",
    };
  }

  /** Gives what is left, of the taints too. */
  async function applyLabels(before: Configured, now: Configured): Promise<Pending> {
    const look = async (): Promise<Pending> => pendingChanges(before, now, await api.get<Node>(path));
    for (const [key, value] of Object.entries((await look()).labels)) {
      await setLabel(key, value);
    }
    return look();
  }

  async function setLabel(key: string, value: string | null): Promise<void> {
    try {
      await api.patch(path, { metadata: { labels: { [key]: value } } });
    } catch (error) {
      if (hasStatus(error, 403)) {
        return;
      }
      throw error;
    }
    await tell(describeChanges({ [key]: value }, [], []));
  }

  // A kubelet makes its CSINode, which went with the old Node, only as it starts. Its pods keep running.
  async function registerAgain(): Promise<void> {
    if (context.ready.value.has('kubelet')) {
      // On a Node that has no room yet, a starting kubelet would fail them. The running one reports it within seconds.
      const hasRoom = async (): Promise<unknown> => (await api.get<Node>(path)).status?.allocatable?.pods;
      const what = `the kubelet to report to Node ${name}`;
      await waitFor({ what, timeout: 2 * MINUTE, interval: SECOND, tolerate: () => true }, hasRoom);
      const because = 'its Node was deleted and has been made again';
      await restartOnPurpose([unitOf('kubelet')], { because, requestedBy: 'holdfast' });
    }
  }

  return {
    tasks: [onceApiAnswers(context, follow)],
    handlers: [handle(nodeRemade, () => registerAgain().then(() => ({})))],
  };
}

/** `own` is what the node sees to. `carried` names the labels and taints that a server gives it for the cluster. */
async function divideMarks(
  { node }: Config,
  sources: readonly ConfigSource[],
): Promise<{ own: Configured; carried: string[] }> {
  if (!sources.some(isFromCluster)) {
    return { own: { labels: node.labels, taints: node.taints.map(taintText) }, carried: [] };
  }
  const cluster = (await parseSources(sources.filter(isFromCluster))).node;
  const host = (await parseSources(sources.filter((source) => !isFromCluster(source)))).node;
  const byServer = restrictedLabels(cluster.labels).filter((key) => cluster.labels[key] === node.labels[key]);
  const labels = Object.fromEntries(Object.entries(node.labels).filter(([key]) => !byServer.includes(key)));
  const carried = [...byServer, ...cluster.taints.map(taintText).map(slotOf)];
  return { own: { labels, taints: host.taints.map(taintText) }, carried };
}
