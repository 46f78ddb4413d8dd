import { isDeepStrictEqual } from 'node:util';
import { hasStatus } from '../../base/clients/kubernetes.ts';
import type { Node } from '../../base/clients/kubernetes-types.ts';
import { loop } from '../../base/tasks.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import type { Problem } from '../../model/problems.ts';
import { unitOf } from '../../model/program.ts';
import { nodeApi } from '../../runtime/clients.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import { kubeletLabelsOf, providerIdOf } from '../../runtime/kubelet-marks.ts';
import { NODES } from '../../runtime/nodes.ts';
import { handle } from '../../runtime/routes/route.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { restartOnPurpose } from '../health/restart.ts';
import { type Configured, commandsFor, type Pending, pendingChanges, settled, taintText } from './configured-marks.ts';
import { nodeRemade } from './routes.ts';

const PROBLEM = 'node-differs-from-config';

/** Carries the config's labels and provider ID to this node's Node, and reports what only an operator may carry there. */
export function tendingOwnNode(context: NodeContext): Part {
  const { node, config, problems } = context;
  const { name, role } = node.value;
  const path = `${NODES}/${name}`;
  // As its kubelet, a worker gets only the labels that NodeRestriction allows, so it cannot choose its pool.
  const api = role === 'server' ? context.api : nodeApi('kubelet-client');

  const follow = loop({ name: "the config's labels", interval: HOUR, on: [config] }, async () => {
    const atCreation = { labels: config.value.node.labels, taints: config.value.node.taints.map(taintText) };
    const now = { ...atCreation, labels: { ...kubeletLabelsOf(config.value), ...atCreation.labels } };
    const before = node.value.configured ?? atCreation;
    if (node.value.retired) {
      return undefined;
    }
    const pending = isDeepStrictEqual(before, now) ? { labels: {}, taints: [] } : await applyLabels(before, now);
    const commands = commandsFor(name, pending);
    const otherId = await applyProviderId();
    const warning = {
      severity: 'warning',
      message: 'node.labels or node.taints changed in the config, in a way that a node may not apply to itself',
      fix: `On a server, run: ${commands.join('; ')}`,
    } as const;
    problems.set(PROBLEM, commands.length > 0 ? warning : otherId);
    const configured = settled(before, now, pending);
    if (!isDeepStrictEqual(node.value.configured, configured)) {
      await context.updateNode({ configured });
    }
    return commands.length > 0 ? 30 * SECOND : undefined;
  });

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

  /** Gives what is left. A taint is never changed from here: one may evict pods, and a worker may not lift its own. */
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
    const change = value === null ? `took the label ${key} off` : `put the label ${key}=${value} on`;
    const message = `${change} Node ${name}, as the config asks`;
    await recordEvent({ component: 'config', action: 'relabelled', message, requestedBy: 'an operator' });
  }

  // A kubelet makes its CSINode, which went with the old Node, only as it starts. Its pods keep running.
  async function registerAgain(): Promise<void> {
    if (context.ready.value.has('kubelet')) {
      const because = 'its Node was deleted and has been made again';
      await restartOnPurpose([unitOf('kubelet')], { because, requestedBy: 'holdfast' });
    }
  }

  return {
    tasks: [onceApiAnswers(context, follow)],
    handlers: [handle(nodeRemade, () => registerAgain().then(() => ({})))],
  };
}
