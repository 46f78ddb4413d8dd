import { isDeepStrictEqual } from 'node:util';
import { asStored } from '../../base/data.ts';
import { BadInput, Failure, messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { silent } from '../../base/progress.ts';
import { HOUR, MINUTE, SECOND } from '../../base/time.ts';
import * as value from '../../model/config/values.ts';
import { BALANCER_URL } from '../../model/names.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import { postEvent } from '../../runtime/objects/post-event.ts';
import { readCredentials } from '../../runtime/pki/files.ts';
import { embeddedKubeconfig } from '../../runtime/pki/kubeconfig.ts';
import { proxyEnvironment } from '../../runtime/programs/settings.ts';
import { findExtra } from '../../runtime/store/installed.ts';
import { trustedCertificates } from '../components/authorities.ts';
import {
  CHARTS_NAMESPACE,
  type ChartStatus,
  HELM_GROUP,
  type HelmObject,
  isForAnother,
  LEFT_FOLDER,
  UNINSTALL,
} from '../manifests/charts.ts';
import { holdsData, isDue, knownToHoldData, retryTime } from './decide.ts';
import { objectPath, ownershipOf, setHold } from './definitions.ts';
import { APART, fetchChart, type Helm, install, patienceFor, withHelm } from './helm.ts';
import { historyOf, isInstalled, type Revision, recordsToDrop } from './history.ts';
import { type Job, jobOf, withoutSecrets } from './job.ts';
import { timeoutSchema } from './spec.ts';

/** In memory, and outside holdfast's own folder there, which Helm's user may not enter. */
export const WORK_FOLDER = '/run/holdfast-helm';

/** Takes one chart's next step, and gives the time after which to look again. Its archive is left out of `chart`. */
export function tendChart(context: NodeContext, chart: HelmObject, signal: AbortSignal): Promise<number> {
  return new Tending(context, chart, signal).step();
}

class Tending {
  readonly #context: NodeContext;
  readonly #signal: AbortSignal;
  #chart: HelmObject;

  constructor(context: NodeContext, chart: HelmObject, signal: AbortSignal) {
    this.#context = context;
    this.#chart = chart;
    this.#signal = signal;
  }

  async step(): Promise<number> {
    const { api } = this.#context;
    const signal = this.#signal;
    const { metadata, status = {} } = this.#chart;
    const isHeld = metadata.finalizers?.includes(UNINSTALL);
    if (metadata.namespace !== CHARTS_NAMESPACE) {
      return this.#turnAway();
    }
    if (metadata.deletionTimestamp && isHeld) {
      return this.#uninstall();
    }
    if (metadata.deletionTimestamp || isForAnother(this.#chart) || metadata.annotations?.[LEFT_FOLDER]) {
      return HOUR;
    }
    let job: Job;
    try {
      const config = await api.find<HelmObject>(objectPath(this.#chart, 'HelmChartConfig'), { signal });
      job = await jobOf(this.#chart, config, (plural, name) =>
        api.find(`/api/v1/namespaces/${metadata.namespace}/${plural}/${name}`, { signal }),
      );
      await this.#refuseClashes(job);
    } catch (error) {
      if (!(error instanceof BadInput)) {
        throw error;
      }
      // Without a digest, a run that failed or was cut short is repeated once the chart is accepted again.
      const digest = status.state === 'Running' || status.failures ? undefined : status.digest;
      await this.#report({ ...status, digest, state: 'Refused', message: error.message.replaceAll('\n', '; ') });
      return 5 * SECOND;
    }
    const history = await historyOf(api, job.namespace, job.release, signal);
    if (isDue(status, job.digest, isInstalled(history), Date.now())) {
      return this.#run(job, history);
    }
    if (!isHeld) {
      this.#chart = await setHold(api, this.#chart, true, signal);
    }
    const { failures, retryAt, message = '' } = status;
    await this.#report({
      ...status,
      holdsData: knownToHoldData(status, history),
      ...(failures ? { state: 'Failed', message } : describeRelease(job, history)),
    });
    return Math.min(retryAt ? Date.parse(retryAt) - Date.now() : MINUTE, MINUTE);
  }

  /** Not even an uninstall is run for it, since its writer may have made up its finalizer and its status too. */
  async #turnAway(): Promise<number> {
    const { metadata, spec } = this.#chart;
    if (metadata.finalizers?.includes(UNINSTALL)) {
      this.#chart = await setHold(this.#context.api, this.#chart, false, this.#signal);
    }
    if (!metadata.deletionTimestamp && !isForAnother(this.#chart)) {
      const target = value.dnsLabel.safeParse(spec?.targetNamespace).data ?? metadata.namespace;
      const why = `only HelmCharts in ${CHARTS_NAMESPACE} are installed, since Helm runs with an admin's rights`;
      const fix = `move it there, with its HelmChartConfig and Secrets, and with "targetNamespace: ${target}" in its spec`;
      await this.#report({ state: 'Refused', message: `${why}; ${fix}` });
    }
    return HOUR;
  }

  async #refuseClashes({ release, namespace }: Job): Promise<void> {
    if (release.length > 53) {
      throw new BadInput("metadata.name is the release's name, which may have at most 53 characters");
    }
    const before = this.#chart.status?.namespace;
    if (
      before &&
      before !== namespace &&
      (await this.#history(before)).some(({ status }) => status !== 'uninstalled')
    ) {
      throw new BadInput(
        `spec.targetNamespace cannot change, since the release is in ${before}; delete the HelmChart first`,
      );
    }
  }

  async #run(job: Job, history: readonly Revision[]): Promise<number> {
    const { api } = this.#context;
    const signal = this.#signal;
    const { status = {} } = this.#chart;
    const { namespace, digest, release } = job;
    const stale = recordsToDrop(history, status.state === 'Running', Date.now());
    if (stale === 'busy') {
      const message = `another Helm has left the release ${history.at(-1)?.status}; it is taken over after 30 minutes`;
      await this.#report({ ...status, state: 'Failed', message });
      return 5 * SECOND;
    }
    if ((await ownershipOf(api, signal)) !== 'own') {
      return MINUTE;
    }
    // It fails if the chart has changed or gone since the watch saw it, and gives the archive too.
    this.#chart = await setHold(api, this.#chart, true, signal);
    const failuresBefore = status.digest === digest ? (status.failures ?? 0) : 0;
    const common = { namespace, digest, failures: failuresBefore || undefined };
    let data = history.length > 0 && knownToHoldData(status, history);
    let ran = false;
    try {
      await this.#withHelm(async (helm) => {
        const archive = await fetchChart(helm, job, String(this.#chart.spec?.chartContent));
        const retrying = failuresBefore > 0 ? `, after: ${status.message?.replace(/^.*?, after: /, '')}` : '';
        await this.#report({
          ...common,
          state: 'Running',
          holdsData: failuresBefore > 0 ? status.holdsData : undefined,
          server: this.#context.node.value.name,
          message: `Helm runs on ${this.#context.node.value.name}${retrying}`,
        });
        for (const { secret } of stale) {
          await api.remove(`/api/v1/namespaces/${namespace}/secrets/${secret}`, { signal });
        }
        ran = true;
        try {
          await install(helm, job, archive);
        } finally {
          data = await helm
            .run(['get', 'manifest', `--namespace=${namespace}`, release])
            .then(holdsData, () => undefined);
        }
      });
    } catch (error) {
      signal.throwIfAborted();
      const after = await this.#history(namespace);
      const last = after.at(-1);
      // Its Helm was killed, or lost the API. Left as it is, the record would look like another's work.
      if (last?.status.startsWith('pending-') && (ran || stale.length > 0)) {
        await api.remove(`/api/v1/namespaces/${namespace}/secrets/${last.secret}`, { signal });
        data = undefined;
      }
      const failures = failuresBefore + 1;
      const retryAt = retryTime(job.spec, failures, ran && last?.status === 'failed', Date.now());
      const message = withoutSecrets(messageOf(error), job).replace(/\s+/g, ' ').slice(0, 1500);
      const outcome = { failures, retryAt, holdsData: after.length > 0 && data, revision: last?.number };
      await this.#report({ ...common, ...outcome, state: 'Failed', message }, message !== status.message);
      return SECOND;
    }
    const after = await this.#history(namespace);
    const revision = after.at(-1)?.number;
    await this.#report({ namespace, digest, holdsData: data, revision, ...describeRelease(job, after) });
    return MINUTE;
  }

  async #uninstall(): Promise<number> {
    const { api } = this.#context;
    const { metadata, spec, status = {} } = this.#chart;
    const namespace = value.dnsLabel.safeParse(status.namespace).data;
    if ((await ownershipOf(api, this.#signal)) !== 'own') {
      return 5 * SECOND;
    }
    if (namespace && !isForAnother(this.#chart) && isInstalled(await this.#history(namespace))) {
      const timeout = timeoutSchema.safeParse(spec?.timeout).data ?? '5m';
      try {
        const args = ['uninstall', `--namespace=${namespace}`, `--timeout=${timeout}`, '--', metadata.name];
        await this.#withHelm((helm) => helm.run(args, patienceFor(timeout)));
      } catch (error) {
        this.#signal.throwIfAborted();
        await this.#report({
          ...status,
          state: 'Failed',
          message: `cannot uninstall: ${messageOf(error).slice(0, 1500)}`,
        });
        return MINUTE;
      }
      const message = `Uninstalled ${metadata.name} from ${namespace}, since its HelmChart was deleted.`;
      await recordEvent({ component: 'charts', action: 'uninstalled', message, requestedBy: 'holdfast' });
    }
    await setHold(api, await api.get(objectPath(this.#chart), { signal: this.#signal }), false, this.#signal);
    return HOUR;
  }

  #history(namespace: string): Promise<Revision[]> {
    return historyOf(this.#context.api, namespace, this.#chart.metadata.name, this.#signal);
  }

  async #withHelm(work: (helm: Helm) => Promise<unknown>): Promise<void> {
    const { config, cluster } = this.#context;
    const credentials = await readCredentials('admin');
    const setting = {
      prefix: APART,
      program: `${await helmFolder(this.#context, this.#signal)}/bin/helm`,
      folder: `${WORK_FOLDER}/${this.#chart.metadata.uid}`,
      kubeconfig: embeddedKubeconfig({ name: 'holdfast', server: BALANCER_URL, credentials }),
      authorities: await trustedCertificates(),
      environment: proxyEnvironment({ config: config.value, cluster: cluster.value }),
      signal: this.#signal,
    };
    await withHelm(setting, work);
  }

  /** Writes the status if it differs, and tells of an outcome that is news. */
  async #report(given: ChartStatus, isNews = true): Promise<void> {
    const { api } = this.#context;
    const { metadata, status: before } = this.#chart;
    const status = asStored({ ...given, observedGeneration: metadata.generation });
    if (isDeepStrictEqual(status, before)) {
      return;
    }
    const patch = [
      { op: 'test', path: '/metadata/uid', value: metadata.uid },
      { op: 'add', path: '/status', value: status },
    ];
    await api.patch(`${objectPath(this.#chart)}/status`, patch, { type: 'json', signal: this.#signal });
    this.#chart = { ...this.#chart, status };
    const { state, message } = status;
    if (isNews && state !== 'Running' && message !== before?.message) {
      const { name, namespace, uid } = metadata;
      await recordEvent({
        component: 'charts',
        action: state.toLowerCase(),
        message: `${namespace}/${name}: ${message}`,
      });
      const subject = { apiVersion: `${HELM_GROUP}/v1`, kind: 'HelmChart', name, namespace, uid };
      const type = state === 'Deployed' ? 'Normal' : 'Warning';
      await postEvent(api, subject, { type, reason: state, message }, this.#signal);
    }
  }
}

/** Somebody may have run Helm by hand since. */
function describeRelease({ namespace }: Job, history: readonly Revision[]): Pick<ChartStatus, 'state' | 'message'> {
  const last = history.at(-1);
  const where = `revision ${last?.number} in namespace ${namespace}`;
  return last?.status === 'deployed'
    ? { state: 'Deployed', message: where }
    : { state: 'Failed', message: `${where} is ${last?.status}` };
}

async function helmFolder({ config, node }: NodeContext, signal: AbortSignal): Promise<string> {
  const { components, proxy } = config.value;
  try {
    const progress = { ...silent, step: log.info, warn: log.warn };
    const found =
      (await findExtra('helm', components.versions?.helm)) ??
      (await (await import('../components/store.ts')).ensureExtra('helm', components, { progress, proxy, signal }));
    return found.folder;
  } catch (cause) {
    const fix = 'Without internet, run "holdfast components fetch --from BUNDLE" on each server.';
    throw new Failure(`${node.value.name} cannot get Helm: ${messageOf(cause)}. ${fix}`, { cause });
  }
}
