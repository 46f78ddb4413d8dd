// What the manifests folder knows of HelmCharts. The charts feature runs them.
import { type Kubernetes, unlessMissing } from '../../base/clients/kubernetes.ts';
import type { Metadata } from '../../base/clients/kubernetes-types.ts';
import { SECOND } from '../../base/time.ts';

export const HELM_GROUP = 'helm.cattle.io';
export const CHARTS_PATH: string = `/apis/${HELM_GROUP}/v1/helmcharts`;
export const CHART_CONFIGS_PATH: string = `/apis/${HELM_GROUP}/v1/helmchartconfigs`;

/** Helm has an admin's rights, so it runs only for charts in the namespace where a writer has those already. */
export const CHARTS_NAMESPACE = 'kube-system';

/** The finalizer of a chart that holdfast has run. */
export const UNINSTALL = 'holdfast.dev/uninstall';
/** On a chart that left its folder and was spared. It is not run again, since its values may have left with it. */
export const LEFT_FOLDER = 'holdfast.dev/left-folder';
/** Copies of k3s's controller settle with these two which of them runs a chart. */
export const MANAGED_BY = 'helmcharts.cattle.io/managed-by';
const UNMANAGED = 'helmcharts.helm.cattle.io/unmanaged';

export interface ChartStatus {
  readonly state: 'Running' | 'Deployed' | 'Failed' | 'Refused';
  readonly message: string;
  readonly observedGeneration?: number | undefined;
  /** The server whose Helm is running. */
  readonly server?: string | undefined;
  /** Of all that went into the last run. */
  readonly digest?: string | undefined;
  /** Where the release is. */
  readonly namespace?: string | undefined;
  /** Whether an uninstall would delete data. Absent while that is not known. */
  readonly holdsData?: boolean | undefined;
  /** The revision of the release that `holdsData` was read from. */
  readonly revision?: number | undefined;
  /** In a row, with this digest. */
  readonly failures?: number | undefined;
  /** Absent after a failure that only a change of the chart ends. */
  readonly retryAt?: string | undefined;
}

export interface HelmObject {
  readonly metadata: Metadata & { readonly finalizers?: readonly string[] };
  readonly spec?: Readonly<Record<string, unknown>> | undefined;
  readonly status?: Partial<ChartStatus> | undefined;
}

export interface ChartLine {
  /** "NAMESPACE/NAME". */
  readonly name: string;
  readonly state: ChartStatus['state'] | 'Waiting' | 'Kept' | 'Ignored';
  readonly message: string;
}

export function chartKey({ metadata }: HelmObject): string {
  return `${metadata.namespace}/${metadata.name}`;
}

export function isForAnother({ metadata: { annotations = {} } }: HelmObject): boolean {
  return UNMANAGED in annotations || (annotations[MANAGED_BY] ?? 'holdfast') !== 'holdfast';
}

export function mayHoldData({ metadata, status }: HelmObject): boolean {
  return metadata.finalizers?.includes(UNINSTALL) === true && status?.holdsData !== false;
}

export function describeChart(chart: HelmObject): ChartLine {
  const { metadata, status: { state, message = '', observedGeneration, failures } = {} } = chart;
  const name = chartKey(chart);
  if (isForAnother(chart)) {
    return { name, state: 'Ignored', message: 'its annotations leave it to another controller' };
  }
  if (metadata.annotations?.[LEFT_FOLDER] && !metadata.deletionTimestamp) {
    const remove = `kubectl delete helmchart -n ${metadata.namespace} ${metadata.name}`;
    return { name, state: 'Kept', message: `its file is gone, but it may hold data; "${remove}" uninstalls it` };
  }
  return state && observedGeneration === metadata.generation
    ? { name, state: state === 'Running' && failures ? 'Failed' : state, message }
    : { name, state: 'Waiting', message: 'the leading server has yet to run it' };
}

export function isTroubled({ state }: ChartLine): boolean {
  return state === 'Failed' || state === 'Refused';
}

/** Every chart of the cluster, and each HelmChartConfig that has no chart. */
export async function listCharts(api: Kubernetes): Promise<ChartLine[]> {
  const [charts = [], configs = []] = await Promise.all(
    [CHARTS_PATH, CHART_CONFIGS_PATH].map((path) => unlessMissing(api.list<HelmObject>(path, { timeout: 5 * SECOND }))),
  );
  const keys = new Set(charts.map(chartKey));
  const strays = configs.map(chartKey).filter((key) => !keys.has(key));
  return [
    ...charts.map(describeChart),
    ...strays.map((name): ChartLine => {
      const hint = name === 'kube-system/traefik' ? '; the built-in Traefik takes ingress.extraArgs' : '';
      return { name, state: 'Ignored', message: `a HelmChartConfig with no HelmChart of its name${hint}` };
    }),
  ];
}
