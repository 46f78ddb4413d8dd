// The paths and the objects of metrics.k8s.io. Its versions differ only in name.
import type { Labels } from '../../base/clients/kubernetes-types.ts';
import { SECOND } from '../../base/time.ts';
import { GROUP, VERSIONS } from './objects.ts';
import type { Sample, Usage } from './usage.ts';

export interface Question {
  readonly version: string;
  readonly resource: 'nodes' | 'pods';
  readonly namespace: string | undefined;
  readonly name: string | undefined;
}

/** Names go on into paths of the API, so nothing is taken that a name cannot hold. */
const NAME = '([a-z0-9][a-z0-9.-]*)';
const PATH = new RegExp(`^/apis/[^/]+/(${VERSIONS.join('|')})(?:/namespaces/${NAME})?/(nodes|pods)(?:/${NAME})?/?$`);

export function questionIn(path: string): Question | undefined {
  const [, version, namespace, resource, name] = PATH.exec(path) ?? [];
  if (version && resource === 'nodes' && !namespace) {
    return { version, resource, namespace, name };
  }
  return version && resource === 'pods' && (namespace || !name) ? { version, resource, namespace, name } : undefined;
}

/** A Node, or a running Pod. */
export interface Subject {
  readonly metadata: {
    readonly name: string;
    readonly namespace: string | undefined;
    readonly labels: Labels | undefined;
  };
  readonly node: string;
  /** The uid by which its kubelet knows a pod. */
  readonly pod?: string;
}

export interface Measured {
  readonly object: object;
  readonly cells: readonly string[];
}

export function measure(subject: Subject, sample: Sample | undefined, version: string): Measured | undefined {
  const containers = subject.pod === undefined ? undefined : (sample?.pods.get(subject.pod) ?? []);
  const parts = containers ?? (sample?.node ? [sample.node] : []);
  if (parts.length === 0) {
    return undefined;
  }
  const total = quantitiesOf(parts);
  const at = Math.max(...parts.map((part) => part.at));
  // It covers every container's window, since an autoscaler sets aside a sample that reaches back into the start-up.
  const window = `${Math.ceil((at - Math.min(...parts.map((part) => part.at - part.window))) / SECOND)}s`;
  const timestamp = new Date(at).toISOString().replace(/\.\d+Z$/, 'Z');
  const object = {
    kind: containers ? 'PodMetrics' : 'NodeMetrics',
    apiVersion: `${GROUP}/${version}`,
    metadata: { ...subject.metadata, creationTimestamp: timestamp },
    timestamp,
    window,
    ...(containers
      ? { containers: containers.map((each) => ({ name: each.name, usage: quantitiesOf([each]) })) }
      : { usage: total }),
  };
  return { object, cells: [subject.metadata.name, total.cpu, total.memory, window] };
}

function quantitiesOf(parts: readonly Usage[]): { cpu: string; memory: string } {
  const sum = (key: 'nanoCores' | 'bytes'): number => parts.reduce((total, part) => total + part[key], 0);
  return { cpu: `${Math.round(sum('nanoCores'))}n`, memory: `${Math.ceil(sum('bytes') / 1024)}Ki` };
}

export function listOf({ resource, version }: Question, all: readonly Measured[]): object {
  const kind = resource === 'pods' ? 'PodMetricsList' : 'NodeMetricsList';
  return { kind, apiVersion: `${GROUP}/${version}`, metadata: {}, items: all.map(({ object }) => object) };
}

/** What `kubectl get` prints. */
export function tableOf(rows: readonly Measured[]): object {
  const columnDefinitions = ['Name', 'CPU', 'Memory', 'Window'].map((name) => ({
    name,
    type: 'string',
    format: name === 'Name' ? 'name' : '',
  }));
  return { kind: 'Table', apiVersion: 'meta.k8s.io/v1', metadata: {}, columnDefinitions, rows };
}
