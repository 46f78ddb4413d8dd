import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { someOf } from '../../../base/text.ts';
import type { ReadConfig } from '../../../runtime/config/in-force.ts';
import { valueAt } from '../../../runtime/config/settings.ts';
import { DEFAULT, originsOf } from '../../config/origins.ts';
import type { NodeReport } from '../routes.ts';
import { type Flaw, serversOf } from './judgement.ts';
import type { Observation } from './observation.ts';

/** What is meant to differ from host to host, or cannot. Every other setting is compared. */
const OWN: readonly RegExp[] = [
  /^(format|clusterName|podRange|serviceRange|dnsDomain|network|tunnelPort)$/,
  /^(node|gossip|preflight|components)\./,
  /^(storage\.path|backup\.folder|metrics\.address)$/,
  /^programs\..*(address|-urls|\.node-ip|\.provider-?id|\.node-labels|\.register-?with-?taints)$/i,
  /^programs\..*\.(data-dir|wal-dir|root-dir|root)$/,
];

/** The settings that every server should share, by name. A flag may hold a secret, so each value is a digest. */
export function sharedSettingsOf({ sources, config: given }: ReadConfig): Pick<NodeReport, 'settings' | 'sources'> {
  const config = {
    ...given,
    kubeProxy: { enabled: given.kubeProxy.enabled ?? true },
    metrics: { ...given.metrics, controlPlane: given.metrics.controlPlane ?? false },
  };
  const shared = originsOf({ sources, config }).filter(({ name }) => !OWN.some((own) => own.test(name)));
  const digestOf = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('hex');
  return {
    settings: Object.fromEntries(shared.map(({ name, setting }) => [name, digestOf(valueAt(config, setting))])),
    sources: Object.fromEntries(shared.flatMap(({ name, source }) => (source === DEFAULT ? [] : [[name, source]]))),
  };
}

/** Servers that disagree behave by which of them leads, or takes the request. Each is held against the most usual. */
export function differingSettings(observation: Observation): Flaw[] {
  const servers = serversOf(observation).flatMap(({ member, report: { value } }) =>
    value?.settings ? [{ node: member.name, settings: value.settings, sources: value.sources ?? {} }] : [],
  );
  const likes = (one: (typeof servers)[number]): number =>
    servers.filter(({ settings }) => isDeepStrictEqual(settings, one.settings)).length;
  const [usual, ...others] = servers.toSorted((one, other) => likes(other) - likes(one));
  if (!usual) {
    return [];
  }
  return others.flatMap(({ node, settings, sources }) => {
    const names = Object.keys({ ...usual.settings, ...settings })
      .filter((name) => settings[name] !== usual.settings[name])
      // Two releases may have other defaults, which no config would mend.
      .filter((name) => sources[name] ?? usual.sources[name])
      .map((name) => `${name} (here: ${sources[name] ?? DEFAULT}; there: ${usual.sources[name] ?? DEFAULT})`);
    const message = `its config differs from ${usual.node}'s in ${someOf(names, 8)}`;
    const fix =
      'Set these in a ClusterConfig, and take them out of the hosts\' files. "holdfast config show" gives a node\'s values.';
    return names.length > 0 ? [{ node, id: 'servers-differ', message, fix }] : [];
  });
}
