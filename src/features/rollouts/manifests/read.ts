import { type Document, isScalar, visit } from 'yaml';
import * as z from 'zod';
import type { Labels } from '../../../base/clients/kubernetes-types.ts';
import { asStored, isRecord } from '../../../base/data.ts';
import { BadInput } from '../../../base/errors.ts';
import { parseYaml, withoutNulls, type YamlDocument } from '../../../base/yaml.ts';
import { CONFIG_KEYS } from '../../../model/config/schema.ts';
import { API_VERSION, EVERY_POOL, ROLE_LABEL } from '../../../model/resources.ts';
import { checkClusterSpec } from '../../../runtime/config/check-cluster-spec.ts';
import type { ClusterSpec } from '../../../runtime/config/cluster-spec.ts';
import { TEXT_MAPS } from '../../../runtime/config/load.ts';
import { CLUSTER_CONFIG, parseClusterSpec } from '../resources/cluster-config.ts';
import { BadField, type FieldPath, formatField, objectName, parseAt } from '../resources/fields.ts';
import { type ConfigSpec, configSpecSchema } from '../resources/machine-config.ts';
import { type PoolSpec, parsePoolSpec } from '../resources/pool.ts';
import { convertIgnition, ignitionField } from './ignition.ts';
import { convertDisruptionPolicy, convertPool, translateLabels } from './openshift.ts';

interface Metadata {
  readonly name: string;
  readonly labels: Labels;
  readonly annotations: Labels;
}

export type Resource =
  | { readonly kind: 'ClusterConfig'; readonly metadata: Metadata; readonly spec: ClusterSpec }
  | { readonly kind: 'MachineConfig'; readonly metadata: Metadata; readonly spec: ConfigSpec }
  | { readonly kind: 'MachineConfigPool'; readonly metadata: Metadata; readonly spec: PoolSpec };

export type Manifest = Resource & {
  /** Words a fault that is found later in terms of the user's file: its line, and the field as it was written. */
  readonly locate: (error: BadField) => BadInput;
  /** "file:line:column" of a field's key. */
  readonly placeOf: (field: FieldPath) => string;
  readonly warnings: readonly string[];
};

const OPENSHIFT = 'machineconfiguration.openshift.io/v1';
const strings = z
  .record(z.string(), z.string().nullable())
  .nullish()
  .transform((map) => Object.fromEntries(Object.entries(map ?? {}).map(([key, value]) => [key, value ?? ''])));
const headSchema = z.strictObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: objectName, labels: strings, annotations: strings }),
  spec: z.record(z.string(), z.unknown(), 'must be a map').nullish(),
  status: z.unknown().optional(),
});

const BOOLEAN_KEYS = /^(enabled?|mask|overwrite|paused|fips|drain|reboot|acceptDowntime|ignoreRebootRequired)$/;

/** Kubernetes reads YAML 1.1, in which 0644 is octal and "yes" is true. This follows it where the field's type is sure. */
function readLikeKubernetes(document: Document): void {
  visit(document, {
    Pair(_, { key, value }) {
      if (!isScalar(key) || !isScalar(value) || value.type !== 'PLAIN') {
        return;
      }
      const source = value.source ?? '';
      if (key.value === 'mode' && /^0o?[0-9]+$/.test(source)) {
        value.value = source;
      } else if (BOOLEAN_KEYS.test(String(key.value)) && /^(y|yes|on|n|no|off)$/i.test(source)) {
        value.value = /^(y|yes|on)$/i.test(source);
      }
    },
  });
}

function convert(
  value: unknown,
  warn: (warning: BadField) => void,
  locate: YamlDocument['locate'],
): Resource & { readonly fromIgnition?: boolean } {
  if (!isRecord(value)) {
    throw new BadField([], 'this is not a Kubernetes manifest, which is a map with apiVersion, kind and metadata');
  }
  if ('variant' in value) {
    throw new BadField(['variant'], 'this is a Butane file; run it through butane first');
  }
  if (!('kind' in value) && !('apiVersion' in value) && Object.keys(value).some((key) => CONFIG_KEYS.includes(key))) {
    const head = `"apiVersion: ${API_VERSION}", "kind: ClusterConfig" and "metadata: {name: cluster}"`;
    throw new BadField([], `this is a host's config; to apply it, put it under "spec:", beside ${head}`);
  }
  if ('kind' in value && !/^(ClusterConfig|MachineConfig(Pool|uration)?)$/.test(String(value.kind))) {
    throw new BadField(
      ['kind'],
      `${value.kind} is not supported: holdfast applies ClusterConfig, MachineConfig and MachineConfigPool`,
    );
  }
  const stray = value.kind === CLUSTER_CONFIG && Object.keys(value).find((key) => CONFIG_KEYS.includes(key));
  if (stray) {
    throw new BadField([stray], 'belongs under spec; indent it');
  }
  const { apiVersion, kind, metadata: given, spec } = parseAt(headSchema, value, []);
  // Saved from a cluster, this annotation holds a copy of every file.
  const { 'kubectl.kubernetes.io/last-applied-configuration': _, ...annotations } = given.annotations;
  const metadata = { name: given.name, labels: translateLabels(given.labels), annotations };
  if (kind === CLUSTER_CONFIG) {
    if (apiVersion !== API_VERSION) {
      throw new BadField(['apiVersion'], `must be ${API_VERSION}`);
    }
    checkClusterSpec(given.name, { value: spec ?? {}, locate: (path, part) => locate(['spec', ...path], part) });
    return { kind, metadata, spec: parseClusterSpec({ metadata, spec }) };
  }
  if (kind === 'MachineConfiguration') {
    const everywhere = { name: 'node-disruption-policy', labels: { [ROLE_LABEL]: EVERY_POOL }, annotations };
    return { kind: 'MachineConfig', metadata: everywhere, spec: convertDisruptionPolicy(spec) };
  }
  if (apiVersion !== API_VERSION && apiVersion !== OPENSHIFT) {
    throw new BadField(['apiVersion'], `must be ${API_VERSION} or ${OPENSHIFT}`);
  }
  if (kind === 'MachineConfigPool') {
    return { kind, metadata, spec: parsePoolSpec(given.name, withoutNulls(asStored(convertPool(given.name, spec)))) };
  }
  if (apiVersion === OPENSHIFT || spec?.config !== undefined) {
    return { kind: 'MachineConfig', metadata, spec: convertIgnition(spec, warn), fromIgnition: true };
  }
  return { kind: 'MachineConfig', metadata, spec: parseAt(configSpecSchema, withoutNulls(spec ?? {}), ['spec']) };
}

function objectsIn(value: unknown): { value: unknown; at: FieldPath }[] {
  if (isRecord(value) && String(value.kind).endsWith('List') && Array.isArray(value.items)) {
    return value.items.map((item: unknown, index) => ({ value: item, at: ['items', index] }));
  }
  return [{ value, at: [] }];
}

/** A file with a ClusterConfig is read as a host's config is: flags and labels stay as typed, and tags are refused. */
function readDocuments(text: string, fileName: string): YamlDocument[] {
  const documents = parseYaml(text, fileName, { adjust: readLikeKubernetes });
  const objects = documents.flatMap(({ value }) => objectsIn(value));
  return objects.some(({ value }) => isRecord(value) && value.kind === CLUSTER_CONFIG)
    ? parseYaml(text, fileName, { adjust: readLikeKubernetes, textMaps: TEXT_MAPS, plain: true })
    : documents;
}

/** Reads YAML or JSON with any number of holdfast's or OpenShift's manifests. One fault refuses them all. */
export function readManifests(text: string, fileName: string): Manifest[] {
  const manifests: Manifest[] = [];
  for (const document of readDocuments(text, fileName)) {
    for (const { value, at } of objectsIn(document.value)) {
      const find: YamlDocument['locate'] = (field, part) => document.locate([...at, ...field], part);
      const located = (field: FieldPath, problem: string): BadInput => {
        const where = find(field);
        return new BadInput([where, formatField(field), problem].filter(Boolean).join(': '));
      };
      try {
        const warnings: string[] = [];
        const warn = ({ field, problem }: BadField): void => void warnings.push(located(field, problem).message);
        const { fromIgnition, ...resource } = convert(value, warn, find);
        const locate = ({ field, problem }: BadField): BadInput =>
          located(fromIgnition ? ignitionField(field) : field, problem);
        manifests.push({ ...resource, locate, placeOf: (field) => find(field, 'key'), warnings });
      } catch (error) {
        throw error instanceof BadField ? located(error.field, error.problem) : error;
      }
    }
  }
  if (manifests.length === 0) {
    throw new BadInput(`${fileName} holds no manifest`);
  }
  return manifests;
}
