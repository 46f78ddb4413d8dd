// The fleet file. All that can be known to be wrong without a host is refused here, with its line.
import { isIP } from 'node:net';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { isRecord } from '../../base/data.ts';
import { BadInput, Failure } from '../../base/errors.ts';
import { inputName, readInput } from '../../base/input.ts';
import { merged } from '../../base/merge.ts';
import { checkDocument, parseYaml, withoutNulls, type YamlDocument } from '../../base/yaml.ts';
import { COMPONENT_NAMES } from '../../model/config/components.ts';
import { type Config, clusterSettingsOf, configSchema } from '../../model/config/schema.ts';
import { FIXED_AT_INIT, findUnfit, WHOLE_CLUSTER } from '../../runtime/config/cluster-spec.ts';
import { TEXT_MAPS } from '../../runtime/config/load.ts';
import { whyNotHonoured } from '../../runtime/config/safe-change.ts';
import { changedSettings, type Setting } from '../../runtime/config/settings.ts';
import { restrictedLabels } from '../../runtime/nodes.ts';
import { type Role, roleSchema } from '../../runtime/state.ts';
import { parseWaivers } from '../preflight/preflight.ts';

/** Keys of a config as they were typed, with no defaults filled in. */
export type Settings = Readonly<Record<string, unknown>>;

export interface Host {
  readonly ssh: string;
  readonly role: Role;
  /** "file:line:column" */
  readonly place: string;
  readonly settings: Settings;
  /** Its own settings over the cluster's. */
  readonly config: Config;
  /** The path on this machine of its air-gap bundle. */
  readonly bundle: string | undefined;
}

export interface Fleet {
  readonly hosts: readonly Host[];
  readonly settings: Settings | undefined;
  /** Of the ClusterConfig. Undefined if the file has no `config`, and so leaves that object alone. */
  readonly spec: Settings | undefined;
  readonly config: Config;
}

const MOST_HOSTS = 500;

/** ssh puts the user and the host into a ProxyCommand, which a shell reads, so they hold nothing that one would act on. */
const DESTINATION = /^(ssh:\/\/)?(\w[\w.@+-]*@)?(\w[\w.:+-]*|:[\da-f:]+|\[[\da-f:]+\](:\d+)?)$/i;

const destination = z
  .string({ error: 'must name the host, as in "ssh: root@192.0.2.11"' })
  .max(255)
  .superRefine((text, context) => {
    const host = text.replace(/.*@/, '');
    if (!DESTINATION.test(text)) {
      context.addIssue('must be HOST, USER@HOST or ssh://USER@HOST:PORT; options for ssh go in ~/.ssh/config');
    } else if (!text.startsWith('ssh://') && host.includes(':') && !isIP(host)) {
      context.addIssue(`has a port, which ssh takes only as ssh://${text}`);
    }
  });

const bundle = z.string().min(1).optional();

// A host's config is checked by itself, so that a misplaced key has just one place to belong at.
const hostSchema = z.strictObject({ ssh: destination, role: roleSchema, bundle, config: z.unknown().optional() });

const fleetSchema = z.strictObject({
  hosts: z.array(hostSchema).max(MOST_HOSTS),
  bundle,
  config: configSchema.optional(),
});

function within(document: YamlDocument, parent: readonly PropertyKey[], value: unknown): YamlDocument {
  return { value, locate: (path, part) => document.locate([...parent, ...path], part) };
}

async function requireKnownWaivers(document: YamlDocument, { preflight }: Config): Promise<void> {
  await parseWaivers(preflight.ignore).catch((error: Failure) => {
    throw new BadInput(`${document.locate(['preflight', 'ignore'])}: ${error.message}`, { fix: error.fix });
  });
}

function without(settings: Settings, keys: readonly string[]): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([key]) => !keys.includes(key)));
}

/** Leaves out what only init can set. */
function specOf(settings: Settings): Settings {
  const { components } = settings;
  const spec = without(settings, FIXED_AT_INIT);
  if (!isRecord(components) || !isRecord(components.versions)) {
    return spec;
  }
  return { ...spec, components: { ...components, versions: without(components.versions, COMPONENT_NAMES) } };
}

async function checkShared(document: YamlDocument): Promise<Config> {
  const config = checkDocument(document, configSchema);
  const [unfit] = findUnfit(WHOLE_CLUSTER, specOf(document.value as Settings));
  if (unfit) {
    const { setting, problem } = unfit;
    throw new BadInput(`${document.locate(setting, 'key')}: ${setting.join('.')} ${problem}`, {
      fix: 'The top-level config becomes a ClusterConfig. A host takes its own settings from "config" on its line.',
    });
  }
  await requireKnownWaivers(document, config);
  return config;
}

async function checkOwn(document: YamlDocument, role: Role, shared: Settings): Promise<Config> {
  const own = checkDocument(document, configSchema);
  const refuseAt = (setting: Setting, problem: string, fix: string): never => {
    throw new BadInput(`${document.locate(setting, 'key')}: ${setting.join('.')} ${problem}`, { fix });
  };
  for (const key of Object.keys(clusterSettingsOf(own)).filter((each) => each in own)) {
    refuseAt([key], 'is the same on every host of a cluster', "Move it to the file's top-level config.");
  }
  for (const label of role === 'worker' ? restrictedLabels(own.node.labels) : []) {
    const fix = 'Take it out, and set it with "kubectl label node" afterwards.';
    refuseAt(['node', 'labels', label], 'is a label that a worker may not give itself', fix);
  }
  for (const setting of changedSettings({}, own)) {
    const why = whyNotHonoured(setting, own);
    if (why) {
      refuseAt(setting, `cannot be honoured: ${why}`, 'Take it out of the config.');
    }
  }
  await requireKnownWaivers(document, own);
  return checkDocument({ ...document, value: merged(shared, document.value as Settings) }, configSchema);
}

function requireUsable(hosts: readonly Host[], document: YamlDocument): void {
  if (!hosts.some(({ role }) => role === 'server')) {
    throw new BadInput(`${document.locate(['hosts'], 'key')}: no host is a server`, {
      fix: 'Give one host "role: server", or three for a cluster that outlives any one of them.',
    });
  }
  for (const host of hosts) {
    const first = hosts.find(({ ssh }) => ssh === host.ssh);
    if (first !== host) {
      throw new BadInput(`${host.place}: ${host.ssh} is listed already, at ${first?.place}`, {
        fix: 'Give each host one line. A server also runs pods, so it needs no line as a worker.',
      });
    }
  }
}

/** A bundle's path starts from `folder`. */
export async function parseFleet(text: string, name: string, folder: string): Promise<Fleet> {
  const [document, second] = parseYaml(text, name, { plain: true, textMaps: TEXT_MAPS });
  if (!document) {
    throw new BadInput(`${name} is empty`, { fix: 'Start with "hosts: [{ssh: root@192.0.2.11, role: server}]".' });
  }
  if (second) {
    throw new BadInput(`${second.locate([])}: a fleet file is one document, and this is a second`);
  }
  const checked = checkDocument(document, fleetSchema);
  const settings = (withoutNulls(document.value) as { config?: Settings }).config;
  const config = await checkShared(within(document, ['config'], settings ?? {}));
  const hosts: Host[] = [];
  for (const [index, { ssh, role, config: own = {}, bundle = checked.bundle }] of checked.hosts.entries()) {
    hosts.push({
      ssh,
      role,
      place: document.locate(['hosts', index]),
      settings: own as Settings,
      config: await checkOwn(within(document, ['hosts', index, 'config'], own), role, settings ?? {}),
      bundle: bundle && resolve(folder, bundle.replace(/^~(?=\/)/, homedir)),
    });
  }
  requireUsable(hosts, document);
  return { hosts, settings, spec: settings && specOf(settings), config };
}

export async function readFleet(path: string): Promise<Fleet> {
  return parseFleet(await readInput(path), inputName(path), dirname(path));
}

/** One line or more about a host, for a list of what is in the way. */
export function faultOf({ place, ssh }: Host, message: string, fix?: string): string {
  return `${place}: ${ssh}: ${[message, ...(fix ? [fix] : [])].join('\n').replaceAll('\n', '\n    ')}`;
}

export function refuse(faults: readonly string[]): void {
  if (faults.length > 0) {
    throw new Failure(faults.join('\n'), { fix: 'Nothing was changed.' });
  }
}
