import { type Kubernetes, unlessExists, unlessMissing } from '../../base/clients/kubernetes.ts';
import type { KubernetesObject } from '../../base/clients/kubernetes-types.ts';
import {
  CHART_CONFIGS_PATH,
  CHARTS_PATH,
  HELM_GROUP,
  type HelmObject,
  MANAGED_BY,
  UNINSTALL,
} from '../manifests/charts.ts';

const DEFINITIONS_PATH = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const KINDS = ['HelmChart', 'HelmChartConfig'] as const;
type Kind = (typeof KINDS)[number];

/** It is in the schema, so it goes when another controller's definition is applied over holdfast's. A label would stay. */
const MARK = 'Run by holdfast.';

interface Definition extends KubernetesObject {
  readonly spec: { readonly versions: readonly { schema?: { openAPIV3Schema?: { description?: string } } }[] };
}

export type Ownership = 'own' | 'foreign' | 'missing' | 'leaving';

function pluralOf(kind: Kind): string {
  return `${kind.toLowerCase()}s`;
}

function definitionPath(kind: Kind): string {
  return `${DEFINITIONS_PATH}/${pluralOf(kind)}.${HELM_GROUP}`;
}

export function objectPath({ metadata }: HelmObject, kind: Kind = 'HelmChart'): string {
  return `/apis/${HELM_GROUP}/v1/namespaces/${metadata.namespace}/${pluralOf(kind)}/${metadata.name}`;
}

function definitionOf(kind: Kind): object {
  // The API would drop a field that the schema lacks. Kept, it can be refused by name.
  const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const schema = { openAPIV3Schema: { type: 'object', description: MARK, properties: { spec: open, status: open } } };
  const additionalPrinterColumns = [
    { name: 'State', type: 'string', jsonPath: '.status.state' },
    { name: 'Message', type: 'string', jsonPath: '.status.message' },
  ];
  const withStatus = kind === 'HelmChart' ? { subresources: { status: {} }, additionalPrinterColumns } : {};
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${pluralOf(kind)}.${HELM_GROUP}` },
    spec: {
      group: HELM_GROUP,
      scope: 'Namespaced',
      names: { kind, plural: pluralOf(kind), shortNames: [kind === 'HelmChart' ? 'hc' : 'hcc'] },
      versions: [{ name: 'v1', served: true, storage: true, schema, ...withStatus }],
    },
  };
}

export async function ownershipOf(api: Kubernetes, signal?: AbortSignal): Promise<Ownership> {
  const found: (Definition | undefined)[] = [];
  for (const kind of KINDS) {
    found.push(await api.find<Definition>(definitionPath(kind), { signal }));
  }
  if (found.some((each) => each && each.spec.versions[0]?.schema?.openAPIV3Schema?.description !== MARK)) {
    return 'foreign';
  }
  if (found.some((each) => each?.metadata.deletionTimestamp)) {
    return 'leaving';
  }
  return found.includes(undefined) ? 'missing' : 'own';
}

export async function createDefinitions(api: Kubernetes, signal: AbortSignal): Promise<void> {
  for (const kind of KINDS) {
    await unlessExists(api.create(DEFINITIONS_PATH, definitionOf(kind), { signal }));
  }
}

export async function hasAny(api: Kubernetes, path: string, signal?: AbortSignal): Promise<boolean> {
  const page = await api.find<{ items: unknown[] }>(path, { query: { limit: 1 }, signal });
  return (page?.items.length ?? 0) > 0;
}

export async function removeUnusedDefinitions(api: Kubernetes, signal: AbortSignal): Promise<void> {
  if (!(await hasAny(api, CHARTS_PATH, signal)) && !(await hasAny(api, CHART_CONFIGS_PATH, signal))) {
    await Promise.all(KINDS.map((kind) => api.remove(definitionPath(kind), { signal })));
  }
}

/** Puts holdfast's finalizer and name on a chart, or takes them off. It fails with 409 if the chart has changed. */
export function setHold(api: Kubernetes, chart: HelmObject, held: boolean, signal: AbortSignal): Promise<HelmObject> {
  const { resourceVersion, finalizers = [], annotations } = chart.metadata;
  const metadata = {
    resourceVersion,
    finalizers: [...finalizers.filter((each) => each !== UNINSTALL), ...(held ? [UNINSTALL] : [])],
    ...((held || annotations?.[MANAGED_BY] === 'holdfast') && {
      annotations: { [MANAGED_BY]: held ? 'holdfast' : null },
    }),
  };
  return api.patch<HelmObject>(objectPath(chart), { metadata }, { signal });
}

/** Leaves every release installed, and every chart free to be deleted or run by another. */
export async function letGoOfCharts(api: Kubernetes, signal: AbortSignal): Promise<void> {
  for (const chart of (await unlessMissing(api.list<HelmObject>(CHARTS_PATH, { signal }))) ?? []) {
    if (chart.metadata.finalizers?.includes(UNINSTALL)) {
      await setHold(api, chart, false, signal);
    }
  }
}
