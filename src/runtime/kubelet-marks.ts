// A kubelet puts these only on a Node that it creates, and holdfast creates the Node first.
import type { Labels, Taint } from '../base/clients/kubernetes-types.ts';
import type { Config } from '../model/config/schema.ts';
import * as value from '../model/config/values.ts';
import { flagValue, flagValues } from '../model/places.ts';

/** A cloud's controller manager sees only to Nodes that have it, and then lifts it. */
export const AWAITS_CLOUD: Taint = {
  key: 'node.cloudprovider.kubernetes.io/uninitialized',
  value: 'true',
  effect: 'NoSchedule',
};

function listed({ programs }: Config, flag: string): string[] | undefined {
  return flagValues(programs.kubelet.extraArgs, flag)?.flatMap((list) => list.match(/[^,]+/g) ?? []);
}

/** As in the kubelet, a flag goes before the config file. */
export function providerIdOf({ programs: { kubelet } }: Config): string | undefined {
  const id = flagValue(kubelet.extraArgs, 'provider-id') ?? kubelet.config.providerID;
  return typeof id === 'string' && id !== '' ? id : undefined;
}

export function kubeletLabelsOf(config: Config): Labels {
  const pairs = (listed(config, 'node-labels') ?? []).map((pair) => pair.split('=').map((part) => part.trim()));
  return Object.fromEntries(pairs.flatMap(([key, text]) => (key && text !== undefined ? [[key, text]] : [])));
}

/** The taints that a new Node is made with. One that is malformed is left for the kubelet to refuse. */
export function firstTaintsOf(config: Config): Taint[] {
  const { extraArgs, config: settings } = config.programs.kubelet;
  const given = listed(config, 'register-with-taints') ?? [settings.registerWithTaints ?? []].flat();
  return [
    ...config.node.taints,
    ...given.flatMap((taint: unknown) => value.taint.safeParse(taint).data ?? []),
    ...(flagValue(extraArgs, 'cloud-provider') === 'external' ? [AWAITS_CLOUD] : []),
  ];
}
