import { createHash } from 'node:crypto';
import { someOf } from '../../../base/text.ts';
import type { Config } from '../../../model/config/schema.ts';
import { flagName } from '../../../model/places.ts';
import { type Flaw, serversOf } from './judgement.ts';
import type { Observation } from './observation.ts';

const CONTROL_PLANE = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
const SHARED_KEYS = [
  'allowKubeadmJoin',
  'scheduleOnServers',
  'removeDeadWorkersAfter',
  'networkPolicy',
  'loadBalancer',
  'podMetrics',
  'charts',
  'ingress',
  'dns',
  'kubeProxy',
] as const;

/** The settings that every server should share, by name. A flag may hold a secret, so each value is a digest. */
export function sharedSettingsOf(config: Config): Record<string, string> {
  const flags = CONTROL_PLANE.flatMap((program) =>
    Object.entries(config.programs[program].extraArgs)
      // A host's own address is meant to differ.
      .filter(([flag]) => !flag.endsWith('address'))
      .map(([flag, values]) => [`programs.${program}.extraArgs.${flagName(flag)}`, values] as const),
  );
  const scraped = ['metrics.controlPlane', config.metrics.controlPlane ?? false] as const;
  // Each host has its own disks.
  const storage = ['storage', { ...config.storage, path: undefined }] as const;
  const settings = [...SHARED_KEYS.map((key) => [key, config[key]] as const), scraped, storage, ...flags];
  return Object.fromEntries(
    settings.map(([name, value]) => [
      name,
      createHash('sha256')
        .update(JSON.stringify([value]))
        .digest('hex'),
    ]),
  );
}

/** Servers that disagree behave by which of them leads, or takes the request. Each is held against the first. */
export function differingSettings(observation: Observation): Flaw[] {
  const [first, ...others] = serversOf(observation).flatMap(({ member, report }) =>
    report.value?.settings ? [{ node: member.name, settings: report.value.settings }] : [],
  );
  return others.flatMap(({ node, settings }) => {
    const names = Object.keys({ ...first?.settings, ...settings }).filter(
      (name) => settings[name] !== first?.settings[name],
    );
    const message = `its config differs from ${first?.node}'s in ${someOf(names, 8)}`;
    const fix = 'Give every server the same values, and run "holdfast config reload" on one at a time.';
    return names.length > 0 ? [{ node, id: 'servers-differ', message, fix }] : [];
  });
}
