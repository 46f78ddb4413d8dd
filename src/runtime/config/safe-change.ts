// What no trial could undo, because the program would start and look well: such a config is refused beforehand.
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { BadInput, tolerate } from '../../base/errors.ts';
import { listFolder } from '../../base/files.ts';
import type { Config } from '../../model/config/schema.ts';
import { type DataPlaces, dataPlacesOf, flagName } from '../../model/places.ts';
import { type ConfigSource, parseSources } from './load.ts';
import { changedSettings, describeSettings, type Setting, valueAt } from './settings.ts';

interface Rule {
  /** Sees "program name", where the name is a flag's or the path in a config file. */
  readonly setting: RegExp;
  /** Sees the value as JSON. Left out, every value is refused. */
  readonly value?: RegExp;
  readonly why: string;
  /** It says where the cluster's objects are, so a cluster that has it cannot do without it either. */
  readonly stays?: true;
}

const NOT_HONOURED: readonly Rule[] = [
  { setting: /^etcd config-file$/, why: "etcd would ignore all of holdfast's flags; give its settings as flags" },
  {
    setting: /^etcd (name|initial-cluster.*|initial-advertise-peer-urls|discovery.*)$/,
    why: "holdfast keeps etcd's members, and knows each by its node's name",
  },
  { setting: /^etcd force-new-cluster$/, why: 'it drops the other members at every start; use "holdfast recover"' },
  { setting: /^etcd data-dir$/, value: /^(\[\]|\[""\])$/, why: 'etcd would choose a folder by itself' },
  {
    setting: /^kube-apiserver etcd-(servers|servers-overrides|prefix)$/,
    why: "the cluster's objects would not be where backups and restores look for them",
    stays: true,
  },
  {
    setting: /^kube-apiserver disable-admission-plugins$/,
    value: /\bNodeRestriction\b/,
    why: "without NodeRestriction, any worker's key can change every Node and pod",
  },
  { setting: /^(kubelet|kube-proxy) hostname-override$/, why: "the node's name is node.name" },
  { setting: /^containerd (config|c)$/, why: 'use programs.containerd.config, which is merged over its file' },
  {
    setting: /^containerd (state|address|a|grpc\.address)$/,
    why: "holdfast finds containerd's socket and pods in /run/holdfast",
  },
];

/** "program name", as the rules see a setting. etcd reads each of its flags from a variable too. */
function subjectOf([section, program, kind, ...keys]: Setting): string {
  const name = keys.join('.');
  if (section !== 'programs' || (kind === 'environment' && !name.startsWith('ETCD_'))) {
    return '';
  }
  return `${program} ${flagName(kind === 'environment' ? name.slice('ETCD_'.length).toLowerCase() : name)}`;
}

function ruleAgainst(setting: Setting, config: Config): Rule | undefined {
  const value = JSON.stringify(valueAt(config, setting));
  const rule = NOT_HONOURED.find((each) => each.setting.test(subjectOf(setting)));
  return value !== undefined && (rule?.value?.test(value) ?? true) ? rule : undefined;
}

export function whyNotHonoured(setting: Setting, config: Config): string | undefined {
  return ruleAgainst(setting, config)?.why;
}

/** What a cluster made by release 0.1 may have kept, each with why it is no longer taken. */
export function listNotHonoured(config: Config): string[] {
  return changedSettings({}, config).flatMap((setting) => {
    const rule = ruleAgainst(setting, config);
    return rule ? [`${setting.join('.')} is kept, but would be refused today: ${rule.why}`] : [];
  });
}

interface Folder {
  readonly place: keyof DataPlaces;
  readonly program: string;
  /** Has entries once the program has kept anything. */
  readonly sign: string;
  readonly movedBy: RegExp;
}

const FOLDERS: readonly Folder[] = [
  { place: 'etcd', program: 'etcd', sign: 'member', movedBy: /^etcd (data-dir|config-file)$/ },
  { place: 'etcdLog', program: 'etcd', sign: '.', movedBy: /^etcd (wal-dir|data-dir|config-file)$/ },
  { place: 'kubelet', program: 'kubelet', sign: 'pods', movedBy: /^kubelet root-dir$/ },
  { place: 'containerd', program: 'containerd', sign: 'io.containerd.metadata.v1.bolt', movedBy: /^containerd root$/ },
];

/** A link or a bind mount gives one folder two names. */
async function isSameFolder(one: string, other: string): Promise<boolean> {
  const [first, second] = await Promise.all([one, other].map((path) => tolerate(stat(path), 'ENOENT', 'ENOTDIR')));
  return first !== undefined && first.dev === second?.dev && first.ino === second.ino;
}

async function holdsData(folder: string, { sign }: Folder): Promise<boolean> {
  return (await listFolder(join(folder, sign))).some((name) => name !== 'lost+found');
}

/** The first data folder that holds data under one config, and is another folder under the other. */
async function findLeftBehind(from: Config, to: Config): Promise<(Folder & { old: string; next: string }) | undefined> {
  for (const folder of FOLDERS) {
    const [old, next] = [dataPlacesOf(from)[folder.place], dataPlacesOf(to)[folder.place]];
    if (old !== next && (await holdsData(old, folder)) && !(await isSameFolder(old, next))) {
      return { ...folder, old, next };
    }
  }
  return undefined;
}

/** Whether a config follows data that the operator has moved, so that the one before it would find none. */
export async function followsData(config: Config, before: Config): Promise<boolean> {
  return (await findLeftBehind(config, before)) !== undefined;
}

/**
 * Refuses a setting that holdfast cannot honour, and one that would leave a program's data behind. `inForce` is what
 * the node runs, if it is one. What that already has is let be: release 0.1 took any flag.
 */
export async function requireSafeChange(
  config: Config,
  sources: readonly ConfigSource[],
  inForce: Config | undefined,
): Promise<void> {
  // Not a rule of the parser, which must go on reading what release 0.1 took and stored.
  for (const { name, text } of sources.filter((source) => /!|\{\s*\{/.test(source.text))) {
    (await import('../../base/yaml.ts')).parseYaml(text, name, { plain: true });
  }
  const before = inForce ?? (await parseSources([]));
  const changed = changedSettings(before, config);
  for (const setting of changed) {
    const rule = ruleAgainst(setting, config);
    if (rule) {
      const message = `${await describeSettings([setting], sources)} cannot be honoured: ${rule.why}`;
      throw new BadInput(message, { fix: 'Take it out of the config.' });
    }
    if (ruleAgainst(setting, before)?.stays) {
      const message = `${setting.join('.')} cannot be taken out: the API server would find none of the cluster's objects`;
      throw new BadInput(message, { fix: 'Put it back.' });
    }
  }
  const left = inForce && (await findLeftBehind(inForce, config));
  if (left) {
    const { program, movedBy, old, next } = left;
    const named = await describeSettings(
      changed.filter((setting) => movedBy.test(subjectOf(setting))),
      sources,
    );
    throw new BadInput(`${named} would start ${program} in ${next}, and leave its data behind in ${old}`, {
      fix: `Undo that change. To move the data: "systemctl stop holdfast holdfast-${program}", move ${old} to ${next}, then "systemctl start holdfast".`,
    });
  }
}
