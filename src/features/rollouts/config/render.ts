import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { matchesSelector } from '../../../base/clients/kubernetes-types.ts';
import { asStored, isRecord } from '../../../base/data.ts';
import { BadInput, Failure, messageOf } from '../../../base/errors.ts';
import { MiB } from '../../../base/input.ts';
import { compareText } from '../../../base/text.ts';
import { EVERY_POOL, ROLE_LABEL, SERVER_POOL, WORKER_POOL } from '../../../model/resources.ts';
import { WHOLE_CLUSTER } from '../../../runtime/config/cluster-spec.ts';
import { isClusterConfig, layerSchema } from '../resources/cluster-config.ts';
import { parseAt } from '../resources/fields.ts';
import { type ConfigSpec, configSpecSchema, type MachineConfig, type UnitSpec } from '../resources/machine-config.ts';
import type { PoolSpec } from '../resources/pool.ts';
import { changedKeys, entriesOf } from './entries.ts';
import { layersFor } from './settings.ts';

export type Versions = Readonly<Record<string, string>>;

const hostSchema = configSpecSchema.extend({ settings: z.array(layerSchema).optional() });

/** What a pool's MachineConfigs come to, and its ClusterConfigs. */
export type HostSpec = z.infer<typeof hostSchema>;

export const renderedSchema = z.object({
  format: z.literal(1),
  name: z.string(),
  pool: z.string(),
  host: hostSchema,
  versions: z.record(z.string(), z.string()),
});

/** All that a pool asks of a host. Its name follows from the rest. */
export type Rendered = z.infer<typeof renderedSchema>;

/** etcd takes objects of up to 1.5 MiB. */
const RENDERED_LIMIT = MiB;

/** What a node runs before its first config. */
export const NOTHING: Rendered = { format: 1, name: '', pool: '', host: {}, versions: {} };

export function selects(pool: string, spec: PoolSpec, config: MachineConfig): boolean {
  const { name, labels = {} } = config.metadata;
  if (isClusterConfig(config)) {
    return name === WHOLE_CLUSTER || name === pool;
  }
  const selector = spec.machineConfigSelector ?? { matchLabels: { [ROLE_LABEL]: pool } };
  return labels[ROLE_LABEL] === EVERY_POOL || matchesSelector(selector, labels);
}

export function parseConfig(config: MachineConfig): ConfigSpec {
  try {
    return parseAt(configSpecSchema, config.spec ?? {}, ['spec']);
  } catch (cause) {
    throw new BadInput(`MachineConfig ${config.metadata.name}: ${messageOf(cause)}`, { cause });
  }
}

/** Merges the pool's configs in name order, and a later one wins. A custom pool's own beat those that it shares. */
export function render(pool: string, spec: PoolSpec, configs: readonly MachineConfig[]): Rendered {
  const isCustom = pool !== SERVER_POOL && pool !== WORKER_POOL;
  const all = configs.filter((config) => selects(pool, spec, config));
  const settings = layersFor(pool, all.filter(isClusterConfig));
  const selected = all
    .filter((config) => !isClusterConfig(config))
    .sort((first, second) => compareText(first.metadata.name, second.metadata.name))
    .map((config) => {
      const role = config.metadata.labels?.[ROLE_LABEL];
      return { layer: parseConfig(config), own: isCustom && role !== EVERY_POOL && role !== WORKER_POOL };
    });
  const byRank = selected.toSorted((first, second) => Number(first.own) - Number(second.own));
  const layers = [{ disruption: spec.disruption, settings }, ...selected.map(({ layer }) => layer)];
  return renderLayers(
    pool,
    layers,
    spec.versions ?? {},
    byRank.map(({ layer }) => layer),
  );
}

export function withVersions({ format, pool, host }: Rendered, versions: Versions): Rendered {
  const content = { format, pool, host, versions };
  return { ...content, name: nameOf(content) };
}

/** What adds up is joined in the order of `layers`. Of two that set one thing, the later in `ranked` wins. */
export function renderLayers(
  pool: string,
  layers: readonly HostSpec[],
  versions: Versions,
  ranked: readonly ConfigSpec[] = layers,
): Rendered {
  const content = { format: 1 as const, pool, host: merge(layers, ranked), versions };
  const size = Buffer.byteLength(JSON.stringify(content));
  if (size > RENDERED_LIMIT) {
    throw new BadInput(`the configs of pool ${pool} come to ${Math.ceil(size / 1024)} KiB, and the limit is 1 MiB`, {
      fix: 'Ship large files in a package or an image.',
    });
  }
  // A node holds the merged config to the limits of a single one, and refuses clashing paths. Find out now.
  parseAt(hostSchema, content.host, [`pool ${pool}`]);
  entriesOf(content.host);
  return { ...content, name: nameOf(content) };
}

/** Whether today's programs can judge new settings. They cannot if those need a version or a file that comes with them. */
export function canBeTried(from: Rendered, to: Rendered): boolean {
  const text = JSON.stringify(to.host.settings ?? []);
  const coming = changedKeys(entriesOf(from.host), entriesOf(to.host));
  return isDeepStrictEqual(from.versions, to.versions) && !coming.some((path) => text.includes(path));
}

/** A stored rendered config was edited. */
export class Altered extends Failure {}

/** Checks a rendered config that came over the network against the name that was asked for. */
export function verifyRendered(name: string, value: unknown): Rendered {
  const rendered = parseAt(renderedSchema, value, [name]);
  const { name: claimed, ...content } = rendered;
  if (claimed !== name || nameOf(content) !== name) {
    throw new Altered(`the content of ${name} does not match its name`, {
      fix: `Delete it with "kubectl delete renderedmachineconfig ${name}"; it is rendered again.`,
    });
  }
  return rendered;
}

function nameOf(content: Omit<Rendered, 'name'>): string {
  return `rendered-${content.pool}-${digestOf(content)}`;
}

export function digestOf(content: unknown): string {
  // The API returns keys in an order of its own.
  const canonical = JSON.stringify(content, (_, value: unknown) =>
    isRecord(value)
      ? Object.fromEntries(Object.entries(value).sort(([first], [second]) => compareText(first, second)))
      : value,
  );
  return createHash('sha256').update(canonical).digest('hex').slice(0, 16);
}

function lastOfEach<T>(items: readonly T[], key: (item: T) => string): T[] {
  const latest = new Map(items.map((item) => [key(item), item]));
  return [...latest.values()].sort((first, second) => compareText(key(first), key(second)));
}

function mergeUnits(units: readonly UnitSpec[]): UnitSpec[] {
  const merged = new Map<string, UnitSpec>();
  for (const unit of units) {
    const earlier = merged.get(unit.name);
    merged.set(unit.name, {
      name: unit.name,
      contents: unit.contents ?? earlier?.contents,
      enabled: unit.enabled ?? earlier?.enabled,
      mask: unit.mask ?? earlier?.mask,
      dropins: lastOfEach([...(earlier?.dropins ?? []), ...(unit.dropins ?? [])], ({ name }) => name),
    });
  }
  return lastOfEach([...merged.values()], ({ name }) => name);
}

function merge(layers: readonly HostSpec[], ranked: readonly ConfigSpec[]): HostSpec {
  const placed = ranked.flatMap(({ directories = [], files = [], links = [] }) => [...directories, ...files, ...links]);
  const winners = new Set(lastOfEach(placed, ({ path }) => path));
  const surviving = <T extends { path: string }>(items: T[]): T[] =>
    lastOfEach(
      items.filter((item) => winners.has(item)),
      ({ path }) => path,
    );
  const grants = layers.flatMap((layer) => layer.sshKeys ?? []);
  const merged = {
    files: surviving(layers.flatMap((layer) => layer.files ?? [])),
    directories: surviving(layers.flatMap((layer) => layer.directories ?? [])),
    links: surviving(layers.flatMap((layer) => layer.links ?? [])),
    units: mergeUnits(ranked.flatMap((layer) => layer.units ?? [])),
    sysctls: Object.assign({}, ...ranked.map((layer) => layer.sysctls)),
    kernelModules: [...new Set(layers.flatMap((layer) => layer.kernelModules ?? []))],
    // Order and repeats mean something here: each hugepages= belongs to the hugepagesz= before it.
    kernelArguments: layers.flatMap((layer) => layer.kernelArguments ?? []),
    sshKeys: lastOfEach(grants, ({ user }) => user).map(({ user }) => ({
      user,
      keys: [...new Set(grants.filter((grant) => grant.user === user).flatMap((grant) => grant.keys))],
    })),
    disruption: layers.flatMap((layer) => layer.disruption ?? []),
    settings: layers.flatMap((layer) => layer.settings ?? []),
  };
  // Leaving out what is empty keeps the name steady when a release adds a field.
  const filled = Object.entries(merged).filter(([, value]) => Object.keys(value).length > 0);
  return asStored(Object.fromEntries(filled)) as HostSpec;
}
