import * as z from 'zod';
import { type Kubernetes, unlessExists } from '../../../base/clients/kubernetes.ts';
import type { Condition, KubernetesObject } from '../../../base/clients/kubernetes-types.ts';
import { waitFor } from '../../../base/retry.ts';
import { SECOND } from '../../../base/time.ts';
import { API_VERSION, collections, GROUP, ROLE_LABEL } from '../../../model/resources.ts';
import { configSpecSchema } from './machine-config.ts';
import { recordSpecSchema, recordStatusSchema } from './node-record.ts';
import { haltSchema, type PoolSpec, poolSpecSchema, poolStatusSchema, progressSchema } from './pool.ts';

type Schema = Record<string, unknown>;

/** JSON Schema in the "structural" dialect that Kubernetes insists on. */
function structural(schema: Schema): Schema {
  const { $schema, propertyNames, additionalProperties, properties, items, anyOf, const: only, type, ...rest } = schema;
  const fields = Object.entries((properties ?? {}) as Record<string, Schema>);
  const eitherType = anyOf !== undefined || Array.isArray(type);
  return {
    ...rest,
    ...(eitherType ? { 'x-kubernetes-int-or-string': true } : { type }),
    ...(only !== undefined && { enum: [only] }),
    ...(fields.length > 0 && {
      properties: Object.fromEntries(fields.map(([key, value]) => [key, structural(value)])),
    }),
    ...(items !== undefined && { items: structural(items as Schema) }),
    ...(typeof additionalProperties === 'object' && {
      additionalProperties: structural(additionalProperties as Schema),
    }),
  };
}

function fromZod(shape: z.ZodType): Schema {
  return structural(z.toJSONSchema(shape) as Schema);
}

const text = z.string();
const conditions = z.array(
  z.object({ type: text, status: text, reason: text, message: text, lastTransitionTime: text }).partial(),
);
/** The API requires no field of a pool's status, whichever release writes it. */
const storedPoolStatus = poolStatusSchema
  .extend({ halt: haltSchema.partial(), nodes: z.array(progressSchema.partial()), conditions })
  .partial();

interface Kind {
  readonly kind: string;
  readonly shortName: string;
  readonly description: string;
  readonly spec: Schema;
  readonly status?: Schema;
  readonly columns: readonly (readonly [name: string, jsonPath: string, type?: string])[];
}

const condition = (type: string): string => `.status.conditions[?(@.type=="${type}")].status`;

const ACCEPTANCE: Kind['columns'] = [
  ['Accepted', condition('Accepted')],
  ['Message', '.status.conditions[?(@.type=="Accepted")].message'],
];

function kinds(): Kind[] {
  return [
    {
      kind: 'MachineConfig',
      shortName: 'mc',
      description: 'Files, units and kernel settings for the hosts of a pool.',
      spec: fromZod(configSpecSchema),
      status: fromZod(storedPoolStatus.pick({ conditions: true })),
      columns: [['Role', `.metadata.labels.${ROLE_LABEL.replaceAll('.', '\\.')}`], ...ACCEPTANCE],
    },
    {
      kind: 'ClusterConfig',
      shortName: 'cconfig',
      description: `The keys of holdfast's config.yaml, for all nodes if it is named "cluster", or else for the pool of its name.`,
      spec: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
      status: fromZod(storedPoolStatus.pick({ conditions: true })),
      columns: ACCEPTANCE,
    },
    {
      kind: 'MachineConfigPool',
      shortName: 'mcp',
      description: 'Nodes that share their host configuration, and how a change rolls out to them.',
      spec: fromZod(poolSpecSchema),
      status: fromZod(storedPoolStatus),
      columns: [
        ['Config', '.status.target'],
        ['Updated', condition('Updated')],
        ['Updating', condition('Updating')],
        ['Degraded', condition('Degraded')],
        ['Machines', '.status.machineCount', 'integer'],
        ['Ready', '.status.readyMachineCount', 'integer'],
        ['Up-to-date', '.status.updatedMachineCount', 'integer'],
      ],
    },
    {
      kind: 'MachineConfigNode',
      shortName: 'mcn',
      description: "One node's part in a roll-out. Holdfast writes it.",
      spec: fromZod(recordSpecSchema),
      status: fromZod(recordStatusSchema),
      columns: [
        ['Pool', '.spec.pool'],
        ['Config', '.status.config'],
        ['Phase', '.status.phase'],
        ['Drift', '.status.drift[0].path'],
      ],
    },
    {
      kind: 'RenderedMachineConfig',
      shortName: 'rmc',
      description: "A pool's configs merged into one, and named by its content. Holdfast writes it.",
      spec: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
      columns: [['Pool', '.spec.pool']],
    },
  ];
}

function definition({
  kind,
  shortName,
  description,
  spec,
  status,
  columns,
}: Kind): KubernetesObject & { spec: object } {
  const singular = kind.toLowerCase();
  const version = {
    name: 'v1',
    served: true,
    storage: true,
    subresources: status && { status: {} },
    schema: { openAPIV3Schema: { type: 'object', description, properties: { spec, status } } },
    additionalPrinterColumns: [...columns, ['Age', '.metadata.creationTimestamp', 'date']].map(
      ([name, jsonPath, type = 'string']) => ({ name, jsonPath, type }),
    ),
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${singular}s.${GROUP}` },
    spec: {
      group: GROUP,
      scope: 'Cluster',
      names: { kind, singular, plural: `${singular}s`, shortNames: [shortName] },
      versions: [version],
    },
  };
}

const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

export interface Installed {
  /** The UID of each definition, by its name. */
  readonly uids: ReadonlyMap<string, string>;
  /** The names of those that were missing. */
  readonly made: readonly string[];
}

export const CONFIG_DEFINITIONS: readonly string[] = [`machineconfigs.${GROUP}`, `clusterconfigs.${GROUP}`];

/** Installs the custom resources, or brings them up to this release, and returns once they are served. */
export async function installDefinitions(api: Kubernetes, signal?: AbortSignal): Promise<Installed> {
  const uids = new Map<string, string>();
  const made: string[] = [];
  for (const object of kinds().map(definition)) {
    const { name } = object.metadata;
    const path = `${DEFINITIONS}/${name}`;
    const what = `the deletion of ${name} to end`;
    const { found } = await waitFor({ what, timeout: 30 * SECOND, interval: 250, signal }, async () => {
      const present = await api.find<KubernetesObject>(path, { signal });
      return !present?.metadata.deletionTimestamp && { found: present };
    });
    const { uid = '' } = (await api.apply(path, object, { signal })).metadata;
    uids.set(name, uid);
    if (uid !== found?.metadata.uid) {
      made.push(name);
    }
  }
  for (const name of uids.keys()) {
    await waitFor({ what: `the API to serve ${name}`, timeout: 30 * SECOND, signal }, async () => {
      const { status } = await api.get<{ status?: { conditions?: Condition[] } }>(`${DEFINITIONS}/${name}`, { signal });
      return status?.conditions?.some((each) => each.type === 'Established' && each.status === 'True');
    });
  }
  return { uids, made };
}

/** Whether none of the definitions has been deleted since, or is being deleted with its objects. */
export async function stillStand(api: Kubernetes, { uids }: Installed, signal: AbortSignal): Promise<boolean> {
  for (const [name, uid] of uids) {
    const found = await api.find<KubernetesObject>(`${DEFINITIONS}/${name}`, { signal });
    if (found?.metadata.uid !== uid || found.metadata.deletionTimestamp) {
      return false;
    }
  }
  return true;
}

/** Returns whether it was missing. */
export async function createPool(api: Kubernetes, name: string, spec: PoolSpec, signal: AbortSignal): Promise<boolean> {
  const pool = { apiVersion: API_VERSION, kind: 'MachineConfigPool', metadata: { name }, spec };
  return (await unlessExists(api.create(collections.pools, pool, { signal }))) !== undefined;
}
