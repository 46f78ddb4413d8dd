import { Failure } from '../base/errors.ts';
import type { Config } from '../model/config/schema.ts';
import type { NodeContext } from './context.ts';

/** The settings with which a server would take something from the whole cluster, or open it. The names are stored. */
const SWITCHES = {
  'charts.enabled: false': ({ charts }) => !charts.enabled,
  'dns.enabled: false': ({ dns }) => !dns.enabled,
  'kubeProxy.enabled: false': ({ kubeProxy }) => kubeProxy.enabled === false,
  'loadBalancer.enabled: false': ({ loadBalancer }) => !loadBalancer.enabled,
  'metrics.controlPlane: true': ({ metrics }) => metrics.controlPlane === true,
  'networkPolicy.enabled: false': ({ networkPolicy }) => !networkPolicy.enabled,
  removeDeadWorkersAfter: ({ removeDeadWorkersAfter }) => removeDeadWorkersAfter !== undefined,
  'storage.enabled: false': ({ storage }) => !storage.enabled,
} satisfies Record<string, (config: Config) => boolean>;

export type Switch = keyof typeof SWITCHES;

export function switchesIn(config: Config): Switch[] {
  return (Object.keys(SWITCHES) as Switch[]).filter((name) => SWITCHES[name](config));
}

/**
 * On a server: whether every server has this setting. Undefined if this one has it, and has not heard of the others
 * since its start; nothing is then to be made or removed. It changes with `config` and `agreed`.
 */
export function isAgreed(
  { config, agreed }: Pick<NodeContext, 'config' | 'agreed'>,
  name: Switch,
): boolean | undefined {
  return SWITCHES[name](config.value) && agreed.value?.includes(name);
}

/** A server that joined without these would switch each part on again for the cluster, over any replacement. */
export function requireSameSwitches(config: Config, agreed: readonly string[] = []): void {
  const own: readonly string[] = switchesIn(config);
  const lacking = agreed.flatMap((name) =>
    own.includes(name) ? [] : (/^(\w+)\.enabled: false$/.exec(name)?.[1] ?? []),
  );
  if (lacking.length > 0) {
    throw new Failure(`the cluster's servers have ${lacking.join(' and ')} switched off, and this config has not`, {
      fix: `Add ${lacking.map((key) => `"${key}: {enabled: false}"`).join(' and ')} to this host's config.`,
    });
  }
}
