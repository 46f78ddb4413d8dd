import { Failure } from '../../base/errors.ts';
import {
  COMPONENT_NAMES,
  type ComponentName,
  type ComponentSettings,
  type Versions,
} from '../../model/config/components.ts';
import { Refusal } from '../../runtime/routes/call.ts';
import type { Role } from '../../runtime/state.ts';
import { CATALOGUE } from '../../runtime/store/catalogue.ts';
import { matchesVersion, workTogether } from '../../runtime/store/versions.ts';
import type { Offer } from './routes.ts';

/** Both sides ask this, since only the later release knows how far apart they are in what matters. */
export function requireFitRelease(joining: string, { holdfast, requires }: Pick<Offer, 'holdfast' | 'requires'>): void {
  const both = `this host has holdfast ${joining} and the cluster ${holdfast}`;
  const fix = `Install holdfast ${holdfast} on this host.`;
  if (!workTogether(joining, holdfast)) {
    throw new Refusal(`${both}, and only adjacent minor releases work together`, { fix });
  }
  if (requires.length > 0) {
    throw new Refusal(`${both}, which uses ${requires.join(', ')}`, { fix });
  }
}

/** The versions that a joining node takes from the cluster. A pin that says otherwise is refused. */
export function versionsToJoinWith(offered: Versions, settings: ComponentSettings, role: Role): Partial<Versions> {
  // Each source has its own sandbox image, and conda's runtime is whatever the host's distribution has.
  const sourcesOwn: ComponentName[] =
    settings.source === 'conda' ? ['pause', 'containerd', 'runc', 'cni-plugins'] : ['pause'];
  const taken = COMPONENT_NAMES.filter((name) => !sourcesOwn.includes(name));
  const conflicts = taken
    .filter((name) => role === 'server' || !CATALOGUE[name].serversOnly)
    .filter((name) => !matchesVersion(offered[name], settings.versions?.[name]))
    .map(
      (name) => `components.versions.${name} is ${settings.versions?.[name]} here and ${offered[name]} in the cluster`,
    );
  if (conflicts.length > 0) {
    throw new Failure(`this host's config pins other versions than the cluster runs:\n  ${conflicts.join('\n  ')}`, {
      fix: 'Take them out of the config: a joining node gets the versions of the cluster, and "holdfast upgrade" changes those.',
    });
  }
  return Object.fromEntries(taken.map((name) => [name, offered[name]]));
}
