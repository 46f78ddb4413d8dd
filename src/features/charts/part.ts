import { createHash } from 'node:crypto';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { runCommand } from '../../base/command.ts';
import { messageOf } from '../../base/errors.ts';
import { loop, type Task, Watched } from '../../base/tasks.ts';
import { someOf } from '../../base/text.ts';
import { formatDuration, MINUTE, SECOND } from '../../base/time.ts';
import { Vigil } from '../../base/vigil.ts';
import type { AddOnState } from '../../model/add-on.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { findExtra } from '../../runtime/store/installed.ts';
import { isAgreed } from '../../runtime/switches.ts';
import { onceApiAnswers, whileTrue } from '../../runtime/when.ts';
import {
  CHARTS_PATH,
  type ChartLine,
  chartKey,
  describeChart,
  type HelmObject,
  isTroubled,
} from '../manifests/charts.ts';
import {
  createDefinitions,
  hasAny,
  letGoOfCharts,
  type Ownership,
  ownershipOf,
  removeUnusedDefinitions,
} from './definitions.ts';

/** Longer than Helm is given for a download. */
const LONG_WAIT = 6 * MINUTE;

/** The leader runs the cluster's HelmCharts. The other servers watch them only if there are any, for their status. */
export async function start(context: NodeContext): Promise<Part> {
  const { api, config, agreed, leading, problems } = context;
  const ownership = new Watched<Ownership | undefined>(undefined);
  const watching = new Watched(false);
  const inUse = new Watched(false);
  const charts = new Mirror<HelmObject>(api, { path: CHARTS_PATH, key: chartKey, project: lightened });
  const lines = (): ChartLine[] => (watching.value ? [...charts.items.values()].map(describeChart) : []);
  let hasLetGo = false;

  const settle = loop(
    { name: 'chart definitions', interval: MINUTE, on: [config, agreed, leading, charts] },
    async (signal) => {
      const isOff = isAgreed(context, 'charts.enabled: false');
      if (isOff === undefined) {
        return undefined;
      }
      const enabled = !isOff;
      const found = await ownershipOf(api, signal);
      const isOn = enabled && found === 'own';
      ownership.set(found);
      watching.set(isOn && (leading.value || (await hasAny(api, CHARTS_PATH, signal))));
      warnOfWaiting();
      hasLetGo &&= !isOn && leading.value;
      if (!leading.value || isOn) {
        return leading.value ? undefined : MINUTE / 2;
      }
      if (enabled && found === 'missing') {
        await createDefinitions(api, signal);
        return 100;
      }
      // Deleting the definition deletes every chart, which is no order to uninstall them all.
      if (!hasLetGo || found === 'leaving') {
        await letGoOfCharts(api, signal);
        hasLetGo = true;
      }
      if (found === 'own') {
        await removeUnusedDefinitions(api, signal);
      }
      return found === 'leaving' ? 5 * SECOND : undefined;
    },
  );

  const vigil = new Vigil();
  const warnOfWaiting = (): void => {
    const waiting = lines().flatMap(({ name, state }) => (state === 'Waiting' ? [name] : []));
    const late = vigil.overdue(waiting, LONG_WAIT);
    const message = `these charts have waited for ${formatDuration(LONG_WAIT)} or more to be run: ${someOf(late)}`;
    const fix = 'See "journalctl -u holdfast" on the leading server. A download may hang, or other charts be slow.';
    problems.set('charts-waiting', late.length > 0 ? { severity: 'warning', message, fix } : undefined);
  };
  const follow = (): void => {
    warnOfWaiting();
    inUse.set(lines().length > 0);
    const troubled = lines().filter(isTroubled);
    const message = someOf(troubled.map(({ name, message }) => `chart ${name}: ${message}`));
    const fix = 'Mend the HelmChart. "holdfast manifests" shows each one.';
    problems.set('charts-failed', troubled.length > 0 ? { severity: 'warning', message, fix } : undefined);
  };
  charts.subscribe(follow);
  watching.subscribe(follow);

  const describe = (): AddOnState => {
    const id = 'charts';
    if (isAgreed(context, 'charts.enabled: false') !== false) {
      return { id, state: 'off', summary: 'charts.enabled is false' };
    }
    if (ownership.value === 'foreign') {
      return { id, state: 'aside', summary: 'another controller has defined HelmChart' };
    }
    const each = lines().map(({ name, state }) => `${name} ${state.toLowerCase()}`);
    return { id, state: 'on', summary: each.length > 0 ? someOf(each, 10) : 'no HelmCharts' };
  };
  const check = async (): Promise<string[]> => {
    const helm = inUse.value && (await findExtra('helm', config.value.components.versions?.helm));
    try {
      if (helm) {
        await runCommand([`${helm.folder}/bin/helm`, 'version']);
      }
      // A chart that went wrong is its author's matter, but one that can get no Helm is this node's.
      const starved = !helm && leading.value && lines().some(({ message }) => message.includes('cannot get Helm'));
      return starved ? ['it leads, and cannot get Helm'] : [];
    } catch (error) {
      return [messageOf(error)];
    }
  };
  const control: Task = async (signal) => (await import('./controller.ts')).controller(context, charts)(signal);
  return {
    tasks: [
      onceApiAnswers(
        context,
        settle,
        whileTrue([watching], () => watching.value, charts.run),
      ),
    ],
    leaderTasks: [whileTrue([inUse], () => inUse.value, control)],
    addOns: [{ describe, check }],
  };
}

/** An archive may be a megabyte, and kubectl keeps a second copy of it in an annotation. */
function lightened({ metadata, spec, status }: HelmObject): HelmObject {
  const { name, namespace, uid, resourceVersion, generation, creationTimestamp, deletionTimestamp, finalizers } =
    metadata;
  const { 'kubectl.kubernetes.io/last-applied-configuration': _, ...annotations } = metadata.annotations ?? {};
  const content = spec?.chartContent;
  const digest = typeof content === 'string' && content !== '' && createHash('sha256').update(content).digest('base64');
  return {
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion,
      generation,
      creationTimestamp,
      deletionTimestamp,
      finalizers,
      annotations,
    },
    spec: digest ? { ...spec, chartContent: digest } : spec,
    status,
  };
}
